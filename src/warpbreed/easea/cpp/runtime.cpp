// The child process that holds a program's individuals and runs process.py's commands on them.
// Commands and replies go through a socket, and their data through a file that both sides map.

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <iostream>
#include <sstream>
#include <string_view>
#include <utility>

#include "interface.hpp"
#include "threads.hpp"
#include "guard.hpp"
#include "speculation.hpp"

namespace wb_ {
namespace {

// In the order of process.py's Command, and of its groups.
enum Command {
  QUIT, FLAGS, HOOK, BREED, OPTIMISE, ADOPT, SURVIVE, FITNESS, EVALUATE, PACK, UNPACK, TABLES,
  SAVE, LOAD, DIGESTS, GLOBAL, SHOW, ROWS,
};
enum Group { PARENTS, CHILDREN, COPIES };
struct Request { long long command, first, second, size; };
struct Reply { long long value, size; };
struct Birth { int mother, father, mutates, unused; };  // a missing parent is -1

using Individuals = std::vector<IndividualImpl*>;
constexpr std::size_t BUFFER_OFFSET = 1 << 16;

int channel, file, argument_count;
char **arguments, *mapped;
std::size_t capacity;  // of the mapped buffer
std::string flags, sent_tables;
Individuals groups[3], pending;
CPopulation population;
CEvolutionaryAlgorithm algorithm{&population};

Head& head(IndividualImpl* individual) { return *reinterpret_cast<Head*>(individual); }

char* shared_buffer(std::size_t size) {
  if (size <= capacity && mapped) return mapped;
  if (mapped) munmap(mapped, capacity);
  capacity = (size + size / 4) / BUFFER_OFFSET * BUFFER_OFFSET + BUFFER_OFFSET;  // whole pages
  struct stat status;
  fstat(file, &status);
  bool is_large_enough = std::size_t(status.st_size) >= BUFFER_OFFSET + capacity;
  void* address = is_large_enough || !ftruncate(file, BUFFER_OFFSET + capacity)
      ? mmap(nullptr, capacity, PROT_READ | PROT_WRITE, MAP_SHARED, file, BUFFER_OFFSET)
      : MAP_FAILED;
  if (address == MAP_FAILED) fail("There is no memory left. Use a smaller population.");
  return mapped = static_cast<char*>(address);
}

Reply reply_with(const std::string& bytes, long long value = 0) {
  std::memcpy(shared_buffer(bytes.size()), bytes.data(), bytes.size());
  return {value, (long long)bytes.size()};
}

// Uses threads if `is_safe`, which means that the body runs none of the program's code.
#define FOR_EACH(count, is_safe, ...) \
  { static double cost; \
    parallel_for(count, is_safe ? control->threads : 1, cost, [&](std::size_t k) __VA_ARGS__); }

bool is_plain() { return program().is_plain && !has_own_new(); }

void enter(Section section, Word item, Group group = CHILDREN) {
  if (!thread_state.worker && control->section != section) control->section = section;
  begin_stream(*control, group << 4 | section, item);
}

// For a guarded step, which fails if a copy of the individual would differ from it.
IndividualImpl* copyable(IndividualImpl* individual) {
  if (!program().survives_copying(individual)) leave_guard(NO_COPY);
  return individual;
}

Result result_of(IndividualImpl* individual) {
  Result result;
  result.individual = copyable(individual);
  return result;
}

// Fills a group with what `make` returns for each index.
template <class Make> void fill(Individuals& group, LoopTiming& timing, Make make) {
  auto guarded = [&](std::size_t first, std::size_t threads) {
    if (!is_plain()) return Attempt{};
    Attempt tried = attempt(group.size() - first, threads, range_of(mapped, capacity),
                            [&](std::size_t k) { return result_of(make(first + k)); });
    FOR_EACH(tried.done, true, { group[first + k] = program().make(tried.results[k].individual); })
    return tried;
  };
  speculate(group.size(), timing, guarded, [&](std::size_t k) { group[k] = make(k); });
}

void publish_population() {
  population.parents = pPopulation = groups[PARENTS].data();
  population.offsprings = groups[CHILDREN].data();
  population.actualParentPopulationSize = groups[PARENTS].size();
  population.actualOffspringPopulationSize = groups[CHILDREN].size();
}

void clear(Individuals& group) {
  FOR_EACH(group.size(), is_plain(), { program().destroy(group[k]); })
  group.clear();
}

// After the births come `row` bytes for each child: its tree, or with `are_points` its numbers.
void breed(std::size_t count, bool are_points, std::size_t size) {
  Individuals &parents = groups[PARENTS], &children = groups[CHILDREN];
  const char* data = shared_buffer(size);
  auto* births = reinterpret_cast<const Birth*>(data);
  std::size_t row = size / count - sizeof(Birth);
  clear(children);
  children.resize(count);
  static LoopTiming timings[2];  // the initialiser has its own
  fill(children, timings[parents.empty()], [&](std::size_t k) {
    auto [mother, father, mutates, unused] = births[k];
    thread_state.prepared = row ? data + count * sizeof(Birth) + k * row : nullptr;
    enter(NONE, k);  // a constructor may draw numbers
    IndividualImpl* child = program().make(mother < 0 ? nullptr : parents[mother]);
    if (are_points) program().take_point(child);
    for (Section section : {INITIALISER, CROSSOVER, MUTATOR, BOUNDS}) {
      bool is_due = section == INITIALISER ? mother < 0 && !are_points
          : section == CROSSOVER ? father >= 0
          : section == MUTATOR ? mutates : !parents.empty();
      if (!is_due) continue;
      enter(section, k);
      if (father < 0) program().run(section, child, nullptr, nullptr, 0);
      else program().run(section, child, parents[mother], parents[father], 0);
      if (section != BOUNDS) head(child).valid = false;
    }
    thread_state.prepared = nullptr;
    return child;
  });
}

void optimise(int iterations) {
  Individuals& copies = groups[COPIES];
  clear(copies);
  copies.resize(groups[CHILDREN].size());
  static LoopTiming timing;
  fill(copies, timing, [&](std::size_t k) {
    enter(OPTIMISER, k);
    IndividualImpl* copy = program().make(groups[CHILDREN][k]);
    for (int round = 0; round < iterations; round++) program().run(OPTIMISER, copy, 0, 0, round);
    head(copy).valid = false;
    return copy;
  });
}

void adopt(bool only_fitness, const char* is_better) {
  for (std::size_t k = 0; k < groups[COPIES].size(); k++) {
    if (is_better[k] && only_fitness) head(groups[CHILDREN][k]) = head(groups[COPIES][k]);
    else if (is_better[k]) std::swap(groups[CHILDREN][k], groups[COPIES][k]);
  }
}

void survive(std::size_t best, std::size_t worst, const long long* chosen, std::size_t count) {
  Individuals all = groups[PARENTS], &parents = groups[PARENTS];
  all.insert(all.end(), groups[CHILDREN].begin(), groups[CHILDREN].end());
  parents.resize(count);
  for (std::size_t k = 0; k < count; k++) std::swap(parents[k] = nullptr, all[chosen[k]]);
  groups[CHILDREN].clear();
  population.Best = bBest = parents[best];
  population.Worst = parents[worst];
  clear(all);
}

// Lists the individuals that need a fitness. Returns whether the program's hook evaluated them.
bool collect_pending(Group group, bool all) {
  pending.clear();
  for (auto* each : groups[group])
    if (all || !head(each).valid) pending.push_back(each), head(each).valid = false;
  control->section = EVALUATOR;
  if (program().count_cases) program().count_cases(nullptr);
  if (!program().evaluates_itself()) return false;
  publish_population();
  enter(INSTEAD, 0, group);
  program().hook(INSTEAD, groups[group].size(), groups[group].data());
  for (auto* each : pending) head(each).valid = true;
  return true;
}

// Evaluates the pending individuals from `first` on: in place and read-only, or on copies.
Attempt evaluate_guarded(Group group, std::size_t first, std::size_t threads, bool on_copies) {
  Attempt tried = attempt(pending.size() - first, threads, range_of(mapped, capacity), [&](auto k) {
    IndividualImpl* it = pending[first + k];
    if (on_copies) it = program().make(copyable(it));
    enter(EVALUATOR, first + k, group);
    float fitness = program().evaluate(it);
    if (!on_copies) return Result{fitness};
    head(it) = {fitness, true};
    return result_of(it);
  });
  FOR_EACH(tried.done, true, {
    if (on_copies) program().assign(pending[first + k], tried.results[k].individual);
    else head(pending[first + k]) = {tried.results[k].fitness, true};
  })
  return tried;
}

void report(const Attempt& failed) {
  auto& globals = program().globals;
  auto written = std::find_if(globals.begin(), globals.end(), [&](const Global& it) {
    return std::uintptr_t(failed.address) - std::uintptr_t(it.address) < it.size;
  });
  control->obstacle = failed.obstacle, control->written = written - globals.begin();
}

void evaluate(Group group) {
  static LoopTiming timing;
  static bool changes_genome, has_failed;
  bool is_forced = control->forces_threads && control->threads > 1;
  auto step = [&](std::size_t k) {
    enter(EVALUATOR, k, group);
    head(pending[k]) = {program().evaluate(pending[k]), true};
  };
  auto guarded = [&](std::size_t first, std::size_t threads) {
    Attempt tried;
    if (!(is_forced && has_failed)) {
      may_interleave_cases = !has_failed;
      tried = evaluate_guarded(group, first, threads, changes_genome);
      may_interleave_cases = false;
      changes_genome ^= tried.obstacle == SHARED_WRITE && is_plain();
      if (tried.obstacle == SHARED_WRITE && changes_genome) tried.obstacle = NO_OBSTACLE;
      if (!tried.obstacle) return tried;
      has_failed = true, timing.needs_guard = false;
      if (is_forced || timing.is_hopeless(tried)) report(tried);
      if (!is_forced) return tried;
    }
    std::size_t rest = first + tried.done;
    parallel_for(pending.size() - rest, threads, timing.cost, [&](auto k) { step(rest + k); });
    return Attempt{pending.size() - first, NO_OBSTACLE, nullptr, nullptr, timing.cost};
  };
  // Interleaved cases round differently, so neither threads nor timing may decide on their use.
  timing.needs_guard = program().list_steps && !has_failed;
  speculate(pending.size(), timing, guarded, step);
}

// For a GPU: whole individuals, or else where each tree's steps begin and then the steps.
Reply pack(Group group, bool all) {
  if (collect_pending(group, all)) return {(long long)pending.size()};
  std::size_t count = pending.size(), size = program().sizes.individual;
  if (!program().list_steps) {
    char* rows = shared_buffer(count * size);
    FOR_EACH(count, true, { std::memcpy(rows + k * size, pending[k], size); })
    return {(long long)count, (long long)(count * size)};
  }
  std::vector<std::vector<Step>> trees(count);
  FOR_EACH(count, !has_own_new(), { program().list_steps(pending[k], trees[k]); })
  std::vector<long long> starts{(long long)count + 1};
  for (auto& tree : trees) starts.push_back(starts.back() + tree.size());
  auto* steps = reinterpret_cast<Step*>(shared_buffer(starts.back() * sizeof(Step)));
  std::memcpy(steps, starts.data(), starts.size() * sizeof(Step));
  FOR_EACH(count, true, { std::copy(trees[k].begin(), trees[k].end(), steps + starts[k]); })
  return {(long long)count, count ? starts.back() * (long long)sizeof(Step) : 0};
}

// The fitnesses, then the individuals if the evaluator changed any.
void unpack(const char* data, std::size_t size) {
  std::size_t count = pending.size(), row = size / count - sizeof(float);
  FOR_EACH(count, true, {
    std::memcpy(pending[k], data + count * sizeof(float) + k * row, row);
    head(pending[k]) = {reinterpret_cast<const float*>(data)[k], true};
  })
}

// The data that the evaluator reads, if it changed. GP cases come first; the value is their size.
Reply tables(bool even_unchanged) {
  std::vector<float> cases;
  if (program().count_cases) program().count_cases(&cases);
  std::string bytes(reinterpret_cast<char*>(cases.data()), cases.size() * sizeof(float));
  for (Global it : program().read_by_evaluator) bytes.append((char*)it.address, it.size);
  if (bytes == sent_tables && !even_unchanged) return {};
  return reply_with(sent_tables = std::move(bytes), cases.size() * sizeof(float));
}

void serialize(IndividualImpl* individual, Archive& archive) {
  archive.bytes(&head(individual).fitness, sizeof(float));
  program().serialize(individual, archive);
}

// Saves what `visit` serializes, or with `is_reading` restores it. A negative value means bad data.
Reply archive(bool is_reading, std::size_t size, std::function<void(Archive&)> visit) {
  Archive archive{is_reading, shared_buffer(size), shared_buffer(size) + size};
  try {
    visit(archive);
  } catch (Archive::Corrupt) {
    return {-1};
  }
  return is_reading ? Reply{-(archive.at != archive.end)} : reply_with(archive.written);
}

// Other globals may hold addresses, which mean nothing to another process.
std::size_t number_bytes(Global it) { return it.is_number ? it.size : 0; }

void flush_output() {
  std::cout.flush();
  std::fflush(stdout);
}

void hook(Section section, bool is_silent) {
  static int dev_null = open("/dev/null", O_WRONLY), output = dup(STDOUT_FILENO);
  if (is_silent) dup2(dev_null, STDOUT_FILENO);
  enter(section, 0);
  program().hook(section, argument_count, arguments);
  if (is_silent) flush_output(), dup2(output, STDOUT_FILENO);
}

// The loaded individuals become the children, or with `is_initial` replace as many as they can.
void load(Archive& archive, bool is_initial, bool from_last) {
  Individuals &children = groups[CHILDREN], &loaded = groups[COPIES];
  clear(loaded);
  while (archive.at != archive.end) {
    serialize(loaded.emplace_back(program().make(nullptr)), archive);
    head(loaded.back()).valid = !is_initial;
  }
  if (from_last) std::reverse(loaded.begin(), loaded.end());
  auto count = std::min(children.size(), loaded.size());
  if (is_initial) std::swap_ranges(children.begin(), children.begin() + count, loaded.begin());
  else children.swap(loaded);
  clear(loaded);
}

Reply handle(Request request) {
  auto [command, first, second, size] = request;
  Individuals& parents = groups[PARENTS];
  const char* data = shared_buffer(size);
  switch (command) {
    case FLAGS:
      flags.assign(data, size);
      population.parentPopulationSize = first, population.offspringPopulationSize = second;
      std::srand(control->seed);
      std::memcpy(shared_buffer(2 * sizeof(Word)), &program().sizes, 2 * sizeof(Word));
      return {0, 2 * sizeof(Word)};
    case HOOK: return hook(Section(first), second), Reply{};
    case BREED: return breed(first, second, size), Reply{};
    case OPTIMISE: return optimise(first), Reply{};
    case ADOPT: return adopt(first, data), Reply{};
    case SURVIVE: return survive(first, second, (const long long*)data, size / 8), Reply{};
    case EVALUATE:
      if (!collect_pending(Group(first), second)) evaluate(Group(first));
      return {(long long)pending.size()};
    case PACK: return pack(Group(first), second);
    case UNPACK: return unpack(data, size), Reply{};
    case TABLES: return tables(first);
    case FITNESS: {
      auto* values = reinterpret_cast<float*>(shared_buffer(groups[first].size() * sizeof(float)));
      for (auto* each : groups[first]) *values++ = head(each).fitness;
      return {0, (long long)(groups[first].size() * sizeof(float))};
    }
    case SAVE:
      return archive(false, 0, [&, first = first, last = second](Archive& archive) {
        for (auto k = first; k < last; k++) serialize(parents[k], archive);
      });
    case LOAD:
      return archive(true, size, [&](Archive& it) { load(it, request.first, request.second); });
    case DIGESTS:
      return archive(false, 0, [](Archive& archive) {
        for (Global it : program().globals) {
          Word digest = std::hash<std::string_view>()({(char*)it.address, number_bytes(it)});
          archive.bytes(&digest, sizeof digest);
        }
      });
    case GLOBAL:
      return archive(second, size, [it = program().globals[first]](Archive& archive) {
        archive.bytes(it.address, number_bytes(it));
      });
    case SHOW: {
      std::ostringstream text;
      auto* terminal = std::cout.rdbuf(text.rdbuf());  // many a display writes to cout
      enter(DISPLAY, 0);
      program().print(parents[first], text);
      std::cout.rdbuf(terminal);
      return reply_with(text.str());
    }
    case ROWS: {
      auto* rows = reinterpret_cast<int*>(shared_buffer(parents.size() * first * sizeof(int)));
      int width = first;
      FOR_EACH(parents.size(), true, { program().write_row(parents[k], rows + k * width, width); })
      return {0, (long long)(parents.size() * width * sizeof(int))};
    }
  }
  std::exit(0);
}

bool receive(Request& request) {
  ssize_t size;
  while ((size = read(channel, &request, sizeof request)) < 0 && errno == EINTR) {}
  return size == sizeof request;
}

void* serve(void*) {
  for (Request request; receive(request);) {
    Reply reply = handle(request);
    publish_population();
    control->section = NONE;
    flush_output();
    if (write(channel, &reply, sizeof reply) != sizeof reply) break;
  }
  _exit(1);
}

}  // namespace

void fail(const char* message) {
  std::snprintf(control->failure, sizeof control->failure, "%s", message);
  std::fflush(stdout);
  _exit(1);
}

// Names and values alternate, each ended by a zero.
const char* flag(const std::string& name) {
  for (const char* at = flags.data(); at < flags.data() + flags.size();) {
    const char* value = at + std::strlen(at) + 1;
    if (name == at) return value;
    at = value + std::strlen(value) + 1;
  }
  return nullptr;
}

}  // namespace wb_

int main(int count, char** arguments) {
  using namespace wb_;
  signal(SIGINT, SIG_IGN);  // Python decides how a run ends
  signal(SIGTERM, SIG_IGN);
  std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);  // so that a crash loses no line
  std::sscanf(std::getenv("WARPBREED_CHANNELS"), "%d %d", &channel, &file);
  control = (Control*)mmap(nullptr, sizeof(Control), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  // The guard leaves this thread's stack writable, so the arguments move off it.
  wb_::arguments = new char*[count + 1]();
  std::transform(arguments, arguments + count, wb_::arguments, strdup);
  argument_count = count, EA = &algorithm;
  pthread_t server;
  if (!start_thread(server, serve, nullptr)) serve(nullptr);
  wait_for_hang_up(channel);  // this thread ends the process if Python is gone
  _exit(1);
}
