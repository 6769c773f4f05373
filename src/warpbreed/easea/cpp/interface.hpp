// The interface between runtime.cpp, which is compiled once, and a program's generated code.

#include <cstring>
#include <iosfwd>
#include <string>
#include <vector>

#include "common.hpp"

#ifdef __linux__
#define WB_PAGE (1 << 16)  // a multiple of the page sizes in use
#else
#define WB_PAGE 8
#endif

namespace wb_ {

// The program's pointers to other individuals. They fill whole pages, so guard.hpp can hide them.
struct alignas(WB_PAGE) Roots {
  IndividualImpl **parents, **offsprings, *best, *worst, **pPopulation, *bBest;
};
inline Roots roots;

// All our thread-local variables, so that any others are known to be the program's.
struct ThreadState {
  Word stream;
  const char* prepared;  // this child's tree or point, from Python
  void* worker;          // if the thread is guarded
};
inline thread_local ThreadState thread_state;

inline Control* control;
inline bool may_interleave_cases;  // of a GP tree; safe only if it writes nothing shared
inline Word& stream() { return thread_state.stream; }

// For a guarded thread, about the memory that it has allocated.
bool is_in_arena(const void* address);
std::size_t allocated_size(const void* block);

[[noreturn]] void fail(const char* message);
const char* flag(const std::string& name);

// In the order of process.py's SECTIONS.
enum Section {
  NONE, INITIALISER, CROSSOVER, MUTATOR, BOUNDS, OPTIMISER, EVALUATOR, DISPLAY,
  BEFORE, CUDA, BEGINNING, BEFORE_REDUCE, END, AFTER, INSTEAD,
};

// Writes individuals as bytes, or reads them back.
struct Archive {
  bool is_reading;
  const char *at, *end;
  std::string written;
  struct Corrupt {};

  void bytes(void* data, std::size_t size) {
    if (!is_reading) return void(written.append(static_cast<const char*>(data), size));
    if (size > std::size_t(end - at)) throw Corrupt{};
    std::memcpy(data, at, size);
    at += size;
  }
};

struct Global {
  void* address;
  std::size_t size;
  bool is_number;  // or an array of them
};

// The program's operations on individuals. host_source.py generates the code that fills it.
struct Program {
  struct { Word point, individual; } sizes;  // CMA-ES's dimension, and an individual's bytes
  IndividualImpl* (*make)(const IndividualImpl* original);
  void (*destroy)(IndividualImpl*);
  void (*assign)(IndividualImpl* into, const IndividualImpl* from);
  bool is_plain;  // whether none of the program's code runs to copy or destroy an individual
  bool (*survives_copying)(IndividualImpl*);
  float (*evaluate)(IndividualImpl*);
  void (*run)(Section, IndividualImpl*, IndividualImpl* mother, IndividualImpl* father, int round);
  void (*hook)(Section, int count, void* items);
  void (*print)(IndividualImpl*, std::ostream&);
  void (*serialize)(IndividualImpl*, Archive&);
  void (*take_point)(IndividualImpl*);
  bool (*evaluates_itself)();
  std::vector<Global> read_by_evaluator, globals;
  // For GP only.
  void (*count_cases)(std::vector<float>* table);
  void (*list_steps)(IndividualImpl*, std::vector<Step>&);
  void (*write_row)(IndividualImpl*, int* row, int capacity);
};
const Program& program();

}  // namespace wb_

struct CPopulation {
  IndividualImpl **&parents = wb_::roots.parents, **&offsprings = wb_::roots.offsprings;
  IndividualImpl *&Best = wb_::roots.best, *&Worst = wb_::roots.worst;
  unsigned parentPopulationSize, offspringPopulationSize;
  unsigned actualParentPopulationSize, actualOffspringPopulationSize;
};

struct CEvolutionaryAlgorithm {
  CPopulation* population;
  unsigned getCurrentGeneration() const { return wb_::control->generation; }
  CPopulation* getPopulation() const { return population; }
};
using EvolutionaryAlgorithmImpl = CEvolutionaryAlgorithm;

inline CEvolutionaryAlgorithm* EA;
inline IndividualImpl *&bBest = wb_::roots.bBest, **&pPopulation = wb_::roots.pPopulation;
