// Speculative loops over the program's code, with the results of one thread. They try guarded
// threads, and rerun the steps that fail there in order, on this thread.

namespace wb_ {
namespace {

// A loop's measured costs, and its exponential backoff after failed attempts.
struct LoopTiming {
  double cost = 0, overhead = 0;    // seconds: of a step, and of an attempt
  std::size_t backoff = 0, serial = 0;  // steps before the next attempt: in all, and still to take
  bool needs_guard = false;         // even where threads would save no time

  std::size_t threads_for(std::size_t count) const {
    std::size_t threads = useful_threads(count, control->threads, cost);
    bool saves_time = threads > 1 && (!cost || count * cost * (threads - 1) / threads > overhead);
    return needs_guard || (saves_time && !serial) ? threads : 0;
  }

  // One write, as to fill a table, costs little. Writes at every step soon end the attempts.
  void update(const Attempt& tried) {
    if (tried.done && !tried.obstacle) cost = tried.cost;
    overhead = tried.overhead;
    if (!tried.obstacle && !tried.done) return;
    bool has_paid = tried.done > backoff && tried.done * tried.cost > 2 * overhead + MIN_WORK;
    backoff = !tried.obstacle || has_paid ? backoff / 2 : 4 * backoff;
    if (tried.obstacle) serial = backoff = std::max<std::size_t>(backoff, 1);
  }

  bool is_hopeless(const Attempt& tried) const { return backoff >= 4 && tried.done <= backoff; }
};

// `guarded` gets the first step and a thread count, and stores the results of the steps it ran.
void speculate(std::size_t count, LoopTiming& timing,
               const std::function<Attempt(std::size_t, std::size_t)>& guarded, const Body& step) {
  for (std::size_t first = 0; first < count && !is_stopped();) {
    if (std::size_t threads = timing.threads_for(count - first)) {
      Attempt tried = guarded(first, threads);
      timing.update(tried);
      first += tried.done;
    } else {
      std::size_t steps = timing.serial ? std::min(timing.serial, count - first) : count - first;
      parallel_for(steps, 1, timing.cost, [&](std::size_t k) { step(first + k); });
      timing.serial -= std::min(timing.serial, steps);
      first += steps;
    }
  }
}

}  // namespace
}  // namespace wb_
