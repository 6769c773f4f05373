// Runs the steps of a loop on threads that cannot affect each other, or anything else.
//
// Meanwhile the process's memory is read-only, but for each thread's own stack and arena, and a
// seccomp filter denies the threads system calls. A step that tries either is dropped before it
// has had an effect. So each step before it has seen what it would have seen on one thread.

namespace wb_ {
namespace {

// In the order of scoring.py's reasons.
enum Obstacle { NO_OBSTACLE, SHARED_WRITE, SYSTEM_CALL, NO_GUARD, NO_ROOM, NO_COPY };

// A step's result. An individual is in an arena, and lasts until the next attempt.
union Result {
  float fitness;
  IndividualImpl* individual;
};
using Task = std::function<Result(std::size_t)>;

// How far a guarded loop got, and what stopped it.
struct Attempt {
  std::size_t done = 0;
  Obstacle obstacle = NO_GUARD;
  const void* address = nullptr;  // of a write
  const Result* results = nullptr;
  double cost = 0, overhead = 0;  // seconds: of a step, and of protecting the memory
};

struct Range {
  std::uintptr_t start, end;
  int protection;
};

Range range_of(const void* start, std::size_t size) {
  return {std::uintptr_t(start), std::uintptr_t(start) + size};
}

[[noreturn]] void leave_guard(Obstacle obstacle, const void* address = nullptr);

}  // namespace
}  // namespace wb_

#ifndef __linux__

namespace wb_ {
namespace {

void leave_guard(Obstacle, const void*) { std::abort(); }
bool has_own_new() { return true; }  // for all that is known
Attempt attempt(std::size_t, std::size_t, Range, const Task&) { return {}; }
void wait_for_hang_up(int channel) {
  for (pollfd hang_up{channel, POLLHUP}; poll(&hang_up, 1, -1) < 1;) {}
}

}  // namespace

bool is_in_arena(const void*) { return false; }
std::size_t allocated_size(const void*) { return 0; }

}  // namespace wb_

#else

#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <math.h>
#include <semaphore.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <cfenv>

#include "arena.hpp"

namespace wb_ {
namespace {

constexpr std::size_t MAX_STEPS = 1 << 20, MAX_RANGES = 1 << 14, IDLE = -1;
constexpr int CANCEL = SIGURG;  // which does no harm if it comes late
constexpr int SIGNALS[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, CANCEL};

// A guarded thread. It lies in one mapping with its stack and its arena.
struct alignas(1 << 16) Worker : Arena {
  pthread_t thread;
  sem_t start_signal;
  std::atomic<std::size_t> step{IDLE};
  Attempt failure;  // `done` is the step at which the thread has ended, or IDLE
  double started, spent;
  bool is_filtered;
  char signal_stack[1 << 17];
};

// The loop's parameters, and everything else that is written while the threads run.
struct alignas(1 << 16) LoopState {
  const Task* task;
  std::size_t chunk;
  std::atomic<std::size_t> next, end;  // the end moves down to a step that fails
  std::fenv_t arithmetic;
  sem_t reports;
  Result results[MAX_STEPS];
  Range locked[MAX_RANGES];
  char text[MAX_RANGES * 128];
} state;

std::vector<Worker*> workers;
std::vector<Range> writable;
std::atomic<bool> is_main_waiting;

Worker& worker() { return *static_cast<Worker*>(arena()); }

bool has_own_new() {
  void* (*volatile linked)(std::size_t) = operator new;
  return linked != wb_new;
}

void wait_for(sem_t& semaphore) { while (sem_wait(&semaphore)) {} }

void report_end(Worker& self) {
  self.spent = seconds() - self.started;
  sem_post(&state.reports);
}

// The thread ends at once. To unwind it, or even to longjmp, would run the C library's clean-ups.
void leave_guard(Obstacle obstacle, const void* address) {
  Worker& self = worker();
  std::size_t step = self.step.exchange(IDLE), end = state.end;
  while (step < end && !state.end.compare_exchange_weak(end, step)) {}
  self.failure = {step, obstacle, address};
  report_end(self);
  for (;;) syscall(SYS_exit, 0);
}

// A true crash ends up here too. It happens again on one thread, where it is reported.
void on_signal(int number, siginfo_t* about, void*) {
  std::size_t step = arena() ? worker().step.load() : IDLE;
  if (number == CANCEL && (step == IDLE || step <= state.end)) return;
  if (step == IDLE) return void(signal(number, SIG_DFL));
  leave_guard(number == SIGSYS ? SYSTEM_CALL : SHARED_WRITE, about->si_addr);
}

// This guards against mistakes. It is no sandbox: the program's other sections may do anything.
bool filter_system_calls() {
  const unsigned harmless[] = {
      SYS_futex, SYS_rt_sigreturn, SYS_exit, SYS_restart_syscall,
      SYS_clock_gettime, SYS_clock_nanosleep, SYS_nanosleep};
  sock_filter code[2 + 2 * std::size(harmless)], *next = code;
  *next++ = BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr));
  for (unsigned number : harmless) {
    *next++ = BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1);
    *next++ = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
  }
  *next = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP);
  sock_fprog filter{std::size(code), code};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)) return false;
  // Without the flag, which not every kernel knows, some slow the thread down against Spectre.
  for (unsigned long flags : {(unsigned long)SECCOMP_FILTER_FLAG_SPEC_ALLOW, 0ul})
    if (!syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &filter)) return true;
  return false;
}

void run_steps(Worker& self) {
  thread_state.prepared = nullptr;
  std::fesetenv(&state.arithmetic);
  int rounding = std::fegetround();
  for (std::size_t first; (first = state.next.fetch_add(state.chunk)) < state.end;) {
    for (auto k = first; k < first + state.chunk; k++) {
      self.step = k;
      if (k >= state.end) return;
      if (is_stopped()) leave_guard(NO_OBSTACLE);
      state.results[k] = (*state.task)(k);
      if (std::fegetround() != rounding) leave_guard(SHARED_WRITE);
    }
  }
}

void* work(void* given) {
  Worker& self = *static_cast<Worker*>(given);
  stack_t stack{self.signal_stack, 0, sizeof self.signal_stack};
  sigset_t others;
  sigfillset(&others);
  for (int number : SIGNALS) sigdelset(&others, number);
  pthread_sigmask(SIG_SETMASK, &others, nullptr);
  self.is_filtered = !sigaltstack(&stack, nullptr) && filter_system_calls();
  thread_state.worker = static_cast<Arena*>(&self);
  for (sem_post(&state.reports);; report_end(self)) {
    wait_for(self.start_signal);
    self.started = seconds();
    self.clear();
    run_steps(self);
    self.step = IDLE;
  }
}

bool start_worker(Worker& it) {
  it.failure.done = IDLE;
  if (!start_thread(it.thread, work, &it, (char*)&it - STACK_BYTES)) return false;
  wait_for(state.reports);
  return it.is_filtered;
}

// Returns null if there is no memory for another worker.
Worker* new_worker() {
  constexpr std::size_t GAP = alignof(Worker);  // under the stack, for it to overflow into
  constexpr std::size_t BYTES = 2 * GAP + STACK_BYTES + sizeof(Worker) + Arena::BYTES;
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  void* mapped = mmap(nullptr, BYTES, PROT_READ | PROT_WRITE, flags, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  char* stack = (char*)((std::uintptr_t(mapped) + 2 * GAP) / GAP * GAP);
  mprotect(mapped, stack - (char*)mapped, PROT_NONE);
  writable.push_back(range_of(mapped, BYTES));
  Worker* made = new (stack + STACK_BYTES) Worker;
  made->start = (char*)(made + 1);
  sem_init(&made->start_signal, 0, 0);
  return made;
}

// For the main thread, which from here on writes only its stack. A signal's handler or the C
// library's poll would write more.
void wait_for_hang_up(int channel) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, nullptr);
  is_main_waiting = true;
  pollfd hang_up{channel, POLLHUP};
  while (syscall(SYS_ppoll, &hang_up, 1, nullptr, nullptr, 0) < 1) {}
}

// A thread-local variable would have another value on each thread. Those of the runtime
// libraries hold nothing of the program's.
int has_thread_locals(dl_phdr_info* object, std::size_t, void*) {
  for (const char* known : {"/libc.", "/libm.", "/ld-", "/libgcc_s.", "/libunwind.", "/libstdc++.",
                            "/libc++", "/libgomp."})
    if (std::strstr(object->dlpi_name, known)) return false;
  return std::any_of(object->dlpi_phdr, object->dlpi_phdr + object->dlpi_phnum, [&](auto& part) {
    return part.p_type == PT_TLS && part.p_memsz > (*object->dlpi_name ? 0 : sizeof thread_state);
  });
}

// Reads into `state`, since allocating could change the file. Empty if it does not fit.
char* read_file(const char* name) {
  std::size_t size = 0, room = sizeof state.text - 1;
  int file = open(name, O_RDONLY | O_CLOEXEC);
  for (ssize_t more; (more = read(file, state.text + size, room - size)) > 0;) size += more;
  close(file);
  state.text[size < room ? size : 0] = 0;
  return state.text;
}

// The program's own threads could not go on with their memory read-only.
bool has_other_threads() {
  for (int tries = 0; tries < 1000; tries++, usleep(100)) {  // one that has ended counts a while
    const char* line = std::strstr(read_file("/proc/self/status"), "\nThreads:");
    bool are_ours = line && std::strtoul(std::strchr(line, ':') + 1, 0, 10) <= workers.size() + 2;
    if (are_ours && is_main_waiting) return false;
  }
  return true;
}

// Lists the writable memory that is not `exempt`, which is sorted. The count is 0 on failure.
std::size_t list_shared(const std::vector<Range>& exempt) {
  std::size_t count = 0;
  for (char *at = read_file("/proc/self/maps"), *last; (last = std::strchr(at, '\n'));) {
    std::uintptr_t start = std::strtoull(at, &at, 16), end = std::strtoull(at + 1, &at, 16);
    bool is_shared = at[2] == 'w' && std::memcmp(last - 7, "[stack]", 7);  // main's, which waits
    int protection = PROT_READ | (at[3] == 'x' ? PROT_EXEC : 0);
    at = last + 1;
    if (!is_shared) continue;
    if (count + exempt.size() >= MAX_RANGES) return 0;
    for (Range skip : exempt) {
      if (skip.end <= start || end <= skip.start) continue;
      if (start < skip.start) state.locked[count++] = {start, skip.start, protection};
      start = skip.end;
    }
    if (start < end) state.locked[count++] = {start, end, protection};
  }
  return count;
}

bool protect(std::size_t ranges, bool is_on) {
  bool has_worked = true;
  int write = is_on ? 0 : PROT_WRITE;
  for (Range* it = state.locked; it < state.locked + ranges; it++)
    has_worked &= !mprotect((void*)it->start, it->end - it->start, it->protection | write);
  // Through these, a step could read an individual that an earlier step would have changed.
  return has_worked & !mprotect(&roots, sizeof roots, is_on ? PROT_NONE : PROT_READ | PROT_WRITE);
}

bool prepare(std::size_t threads) {
  static bool is_possible = [] {
    pthread_attr_t attributes;
    void* stack;
    std::size_t size;
    if (pthread_getattr_np(pthread_self(), &attributes)) return false;
    pthread_attr_getstack(&attributes, &stack, &size);
    pthread_attr_destroy(&attributes);
    writable = {range_of(stack, size), range_of(&state, sizeof state)};
    return !sem_init(&state.reports, 0, 0) && !has_own_new();
  }();
  for (Worker* it : workers)
    if (is_possible && it->failure.done != IDLE)
      is_possible = !pthread_join(it->thread, nullptr) && start_worker(*it);
  for (Worker* it; is_possible && workers.size() < threads && (it = new_worker());)
    is_possible = start_worker(*workers.emplace_back(it));
  is_possible = is_possible && !dl_iterate_phdr(has_thread_locals, nullptr) && !has_other_threads();
  return is_possible && !workers.empty();
}

void run_workers(std::size_t threads, std::size_t count) {
  for (std::size_t k = 0; k < threads; k++) sem_post(&workers[k]->start_signal);
  for (std::size_t reports = 0; reports < threads; reports++) {
    wait_for(state.reports);
    // Without what the failed step would have written, a later one might never end.
    for (std::size_t k = 0; k < threads && state.end < count; k++)
      if (workers[k]->step != IDLE) pthread_kill(workers[k]->thread, CANCEL);
  }
}

// Runs steps until one fails. The program has no pointer into `ours`, so it needs no protection.
Attempt attempt(std::size_t count, std::size_t threads, Range ours, const Task& task) {
  if (!prepare(threads)) return {};
  count = std::min(count, MAX_STEPS), threads = std::min(threads, workers.size());
  state.task = &task, state.chunk = chunk_of(count, threads), state.next = 0, state.end = count;
  std::fegetenv(&state.arithmetic);
  std::vector<Range> exempt = writable;
  exempt.push_back(ours);
  std::sort(exempt.begin(), exempt.end(), [](Range a, Range b) { return a.start < b.start; });

  sigset_t all, mask;  // the program's own handlers must wait
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &mask);
  struct sigaction action{}, actions[std::size(SIGNALS)];
  action.sa_sigaction = on_signal, action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (std::size_t k = 0; k < std::size(SIGNALS); k++) sigaction(SIGNALS[k], &action, actions + k);

  double started = seconds();
  std::size_t ranges = list_shared(exempt);
  bool is_guarded = ranges && protect(ranges, true);
  double overhead = 2 * (seconds() - started);
  if (is_guarded) run_workers(threads, count);
  if (!protect(ranges, false)) fail("There is no memory left. Use a smaller population.");

  for (std::size_t k = 0; k < std::size(SIGNALS); k++) sigaction(SIGNALS[k], actions + k, nullptr);
  pthread_sigmask(SIG_SETMASK, &mask, nullptr);
  if (!is_guarded) return {};

  Attempt whole{state.end, NO_OBSTACLE, nullptr, state.results, 0, overhead};
  for (std::size_t k = 0; k < threads; k++) {
    const Attempt& part = workers[k]->failure;
    if (part.done == whole.done) whole.obstacle = part.obstacle, whole.address = part.address;
    whole.cost += workers[k]->spent / std::max<std::size_t>(whole.done, 1);
  }
  return whole;
}

}  // namespace
}  // namespace wb_

#endif
