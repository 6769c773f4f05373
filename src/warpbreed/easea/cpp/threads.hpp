// Loops on plain threads, for code that is known to share nothing.

namespace wb_ {
namespace {

constexpr std::size_t STACK_BYTES = 256 << 20;  // programs keep large arrays there
constexpr double MIN_WORK = 300e-6;             // seconds; less does not pay for a thread

using Body = std::function<void(std::size_t)>;

double seconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

bool is_stopped() { return *(volatile int*)&control->is_stopped; }

bool start_thread(pthread_t& thread, void* (*work)(void*), void* argument, void* stack = nullptr) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (stack) pthread_attr_setstack(&attributes, stack, STACK_BYTES);
  else pthread_attr_setstacksize(&attributes, STACK_BYTES);
  bool has_started = !pthread_create(&thread, &attributes, work, argument);
  pthread_attr_destroy(&attributes);
  return has_started;
}

// `cost` is the seconds of a step, or 0 if unknown. Light loops use fewer threads.
std::size_t useful_threads(std::size_t count, int limit, double cost) {
  return std::min({double(limit), double(count), cost ? 1 + count * cost / MIN_WORK : limit});
}

std::size_t chunk_of(std::size_t count, std::size_t threads) { return 1 + count / (64 * threads); }

struct Loop {
  std::size_t count, chunk;
  const Body& step;
  std::atomic<std::size_t> next{0};

  std::size_t work() {
    std::size_t done = 0;
    for (std::size_t first; (first = next.fetch_add(chunk)) < count;)
      for (auto k = first; k < std::min(count, first + chunk); k++, done++)
        if (!is_stopped()) step(k);
    return done;
  }
};

// Runs each step once, on as many of `threads` as pay off, and updates `cost`.
void parallel_for(std::size_t count, int threads, double& cost, const Body& step) {
  std::size_t wanted = useful_threads(count, threads, cost);
  Loop loop{count, chunk_of(count, threads), step};
  std::vector<pthread_t> started_threads;
  auto help = [](void* shared) { return (void*)static_cast<Loop*>(shared)->work(); };
  for (pthread_t thread; started_threads.size() + 1 < wanted && start_thread(thread, help, &loop);)
    started_threads.push_back(thread);
  double started = seconds();
  std::size_t done = loop.work();
  if (count) cost = (seconds() - started + 1e-9) / std::max<std::size_t>(done, 1);
  for (pthread_t thread : started_threads) pthread_join(thread, nullptr);
}

}  // namespace
}  // namespace wb_
