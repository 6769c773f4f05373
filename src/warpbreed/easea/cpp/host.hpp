// What a program's code can use on the host. Included first, so its macros cannot affect this.

#include <algorithm>
#include <cassert>
#include <cfloat>
#include <climits>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <iomanip>
#include <iostream>
#include <limits>
#include <numeric>
#include <sstream>
#include <utility>

#include <math.h>
#include <stdlib.h>

#include "interface.hpp"
#include "fields.hpp"
#include "copying.hpp"

#define __device__
#define __host__
#define __constant__
#define __forceinline__ inline
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define Abs(a) ((a) < 0 ? -(a) : (a))

using namespace std;

inline bool INSTEAD_EVAL_STEP = false;

template <class T> auto setVariable(const std::string& name, T otherwise) {
  const char* given = wb_::flag(name);
  if constexpr (std::is_arithmetic_v<T>) return given ? T(std::atof(given)) : otherwise;
  else return std::string(given ? std::string(given) : otherwise);
}

// A CUDA section fills the host's variables, which then go to the GPU with the others.
enum { cudaSuccess, cudaMemcpyHostToDevice };
template <class T>
int cudaMemcpyToSymbol(T& symbol, const void* from, size_t size, size_t offset = 0, int = 0) {
  memcpy(reinterpret_cast<char*>(&symbol) + offset, from, size);
  return cudaSuccess;
}

namespace wb_ {

template <class Self> struct Individual : Head {
  static constexpr float pMutationPerGene = 0.05f;

  Self& wb_self() const { return *static_cast<Self*>(const_cast<Individual*>(this)); }
  float getFitness() const { return fitness; }
  float evaluate() {
    if (!valid) fitness = wb_self().wb_evaluator();
    valid = true;
    return fitness;
  }
  Self* clone() const { return new Self(wb_self()); }
  void wb_show(std::ostream& os) const { wb_::print(os, wb_self()); }
  void printOn(std::ostream& os) const { wb_self().wb_display(os); }
  std::string serialize() const {
    std::ostringstream text;
    wb_::print(text, wb_self());
    text << "; fitness: " << fitness;
    return text.str();
  }
};

template <class T> Global global(T& variable) {
  bool is_number = std::is_arithmetic_v<std::remove_all_extents_t<T>> && !std::is_const_v<T>;
  return {(void*)&variable, sizeof variable, is_number};
}

template <class T> void take_point(T& array) {
  auto* point = reinterpret_cast<const double*>(thread_state.prepared);
  for (auto& gene : array) gene = *point++;
}

template <class T> Program program_of() {
  Program table{{0, sizeof(T)}};
  table.make = [](const T* original) { return original ? new T(*original) : new T(); };
  table.destroy = [](T* self) { delete self; };
  table.assign = [](T* into, const T* from) {
    if constexpr (std::is_copy_assignable_v<T>) *into = *from;
  };
  table.is_plain = std::is_copy_assignable_v<T> && wb_::is_plain<T>();
  table.survives_copying = [](T* self) { return wb_::survives_copying(*self, self); };
  table.evaluate = [](T* self) { return self->wb_evaluator(); };
  table.run = [](Section section, T* self, T* mother, T* father, int round) {
    if (section == INITIALISER) self->wb_initialiser();
    if (section == CROSSOVER) mother->wb_crossover(*father, *self);
    if (section == MUTATOR) self->wb_mutator();
    if (section == BOUNDS) self->wb_bound_checking();
    if (section == OPTIMISER) self->wb_optimiser(round);
  };
  table.print = [](T* self, std::ostream& os) { self->wb_display(os); };
  table.serialize = [](T* self, Archive& archive) { wb_::serialize(archive, *self); };
  return table;
}

}  // namespace wb_

template <class T, class = std::enable_if_t<wb_::has_fields<T>>>
std::ostream& operator<<(std::ostream& os, const T& value) {
  if constexpr (std::is_base_of_v<wb_::Head, T>) value.printOn(os);
  else wb_::print(os, value);
  return os;
}

inline std::ostream& operator<<(std::ostream& os, const CPopulation& population) {
  for (unsigned k = 0; k < population.actualParentPopulationSize; k++) {
    wb_::program().print(population.parents[k], os);
    os << " fitness: " << reinterpret_cast<wb_::Head*>(population.parents[k])->fitness << "\n";
  }
  return os;
}
