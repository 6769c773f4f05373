// Runs a GP tree on its fitness cases, several at a time, on the host and on a GPU.

namespace wb_ {

template <int N> struct Arity {};

// The top of the stack stays apart, in registers.
template <int LANES> struct StackMachine {
  float (*stack)[LANES];
  float top[LANES], *rows[LANES], constant;

  template <class F> void operator()(Arity<0>, F code) {
    for (int k = 0; k < LANES; k++) (*stack)[k] = top[k];
    for (int k = 0; k < LANES; k++) top[k] = code(0.f, 0.f, constant, rows[k]);
    stack++;
  }
  template <class F> void operator()(Arity<1>, F code) {
    for (int k = 0; k < LANES; k++) top[k] = code(top[k], 0.f, constant, rows[k]);
  }
  template <class F> void operator()(Arity<2>, F code) {
    stack--;
    for (int k = 0; k < LANES; k++) top[k] = code((*stack)[k], top[k], constant, rows[k]);
  }
};

// Notes whether an opcode uses a variable of the evaluator's, such as one that its header sets up.
struct CaptureDetector {
  bool has_any = false;
  template <class A, class F> void operator()(A, F) { has_any |= !__is_empty(F); }
};

// A team of threads shares the cases of one tree. On the host it has one member.
template <int LANES, int TEAM> struct Cases {
  const Step *first, *last;
  int member;
  bool may_interleave = true;

  template <class Dispatch, class Error>
  double wb_sum(int opcodes, Dispatch dispatch, Error error) const {
    if constexpr (LANES > 1) {  // stateful opcodes must see the cases one at a time
      CaptureDetector captures;
      for (int code = 0; code < opcodes; code++) dispatch(code, captures);
      if (captures.has_any || !may_interleave)
        return Cases<1, TEAM>{first, last, member}.wb_sum(opcodes, dispatch, error);
    }
    float stack[TREE_DEPTH_LIMIT][LANES];
    StackMachine<LANES> machine{};
    double total = 0;
    const int count = case_count;
    for (int start = member; start < count; start += LANES * TEAM) {
      machine.stack = stack;
      for (int k = 0, at = start; k < LANES; k++, at += TEAM)
        machine.rows[k] = inputs[at < count ? at : start];
      for (const Step* step = first; step != last; step++) {
        machine.constant = step->constant;
        dispatch(step->code, machine);
      }
      float part = 0;
      for (int k = 0, at = start; k < LANES; k++, at += TEAM)
        if (at < count) part += error(machine.top[k], outputs[at], machine.rows[k]);
      total += part;
    }
    return team_sum<TEAM>(total);
  }
};

}  // namespace wb_
