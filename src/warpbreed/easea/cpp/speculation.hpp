// Loops over the program's code with the results of one thread. They try guarded threads, and
// take the steps that fail there in order, on this thread.

namespace wb_ {
namespace {

// What a loop remembers of its earlier runs.
struct Pace {
  double cost = 0, overhead = 0;    // seconds: of a step, and of an attempt
  std::size_t pause = 0, owed = 0;  // steps before the next attempt: in all, and still to take
  bool needs_guard = false;         // even where threads would save no time

  std::size_t threads_for(std::size_t count) const {
    std::size_t threads = threads_worth(count, control->threads, cost);
    bool saves_time = threads > 1 && (!cost || count * cost * (threads - 1) / threads > overhead);
    return needs_guard || (saves_time && !owed) ? threads : 0;
  }

  // One write, as to fill a table, costs little. Writes at every step soon end the attempts.
  void learn(const Attempt& tried) {
    if (tried.done && !tried.obstacle) cost = tried.cost;
    overhead = tried.overhead;
    if (!tried.obstacle && !tried.done) return;
    bool has_paid = tried.done > pause && tried.done * tried.cost > 2 * overhead + WORTH_THREADS;
    pause = !tried.obstacle || has_paid ? pause / 2 : 4 * pause;
    if (tried.obstacle) owed = pause = std::max<std::size_t>(pause, 1);
  }

  bool is_hopeless(const Attempt& tried) const { return pause >= 4 && tried.done <= pause; }
};

// `guarded` is given the first step and the threads. It keeps what the steps that it took gave.
void speculate(std::size_t count, Pace& pace,
               const std::function<Attempt(std::size_t, std::size_t)>& guarded, const Body& step) {
  for (std::size_t first = 0; first < count && !is_stopped();) {
    if (std::size_t threads = pace.threads_for(count - first)) {
      Attempt tried = guarded(first, threads);
      pace.learn(tried);
      first += tried.done;
    } else {
      std::size_t steps = pace.owed ? std::min(pace.owed, count - first) : count - first;
      each(steps, 1, pace.cost, [&](std::size_t k) { step(first + k); });
      pace.owed -= std::min(pace.owed, steps);
      first += steps;
    }
  }
}

}  // namespace
}  // namespace wb_
