// What a program's code can use on the host and on a GPU alike. Our own names are in wb_.

struct IndividualImpl;
using CIndividual = IndividualImpl;
using GenomeClass = IndividualImpl;

namespace wb_ {

using Word = unsigned long long;

// Memory that Python shares. process.py has the same layout.
struct Control {
  Word seed;
  int generation, generations;
  float mutation, crossover;
  int section;  // the one that is running, in case it crashes
  int is_stopped;
  int threads, forces_threads;
  int obstacle, written;  // why the evaluator is unsafe on threads, and which global it changes
  char failure[256];
};

// The first bytes of every individual, which the runtime reads without knowing the genome.
struct Head {
  float fitness = 0;
  bool valid = false;
};

// One step of a GP tree, in postfix order.
struct Step {
  int code;
  float constant;
};
constexpr int TREE_DEPTH_LIMIT = 64;

inline Word& stream();

// SplitMix64 (Steele, Lea and Flood, 2014).
inline Word mixed(Word z) {
  z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9ull;
  z = (z ^ z >> 27) * 0x94D049BB133111EBull;
  return z ^ z >> 31;
}
inline Word draw() { return mixed(stream() += 0x9E3779B97F4A7C15ull); }
inline double unit() { return (long long)(draw() >> 11) * (1.0 / 9007199254740992.0); }

// Each individual has a stream of its own, so neither threads nor devices change a draw.
inline void begin_stream(const Control& control, int purpose, Word item) {
  stream() = mixed(mixed(mixed(control.seed) + (Word(control.generation) << 8 | purpose)) + item);
}

template <class T> T between(T low, T high) {
  if (!(low < high)) return high < low ? between(high, low) : low;
  if constexpr (T(0.5) == T(0)) {
    Word span = Word(high) - Word(low);
    return T(Word(low) + (span >> 32 ? draw() % span : (draw() >> 32) * span >> 32));
  } else {
    T value = T(low + (high - low) * unit());
    return value < high ? value : low;
  }
}

template <class A, class B> struct Mixed { using Type = void; };
template <class T> struct Mixed<T, T> {};

// CUDA's compiler lets the arguments differ in type, on the host too. The `int` leaves
// max<float>(a, b) to std.
namespace as_cuda {
template <int = 0, class A, class B, class = typename Mixed<A, B>::Type> auto min(A a, B b) {
  return b < a ? b : a;
}
template <int = 0, class A, class B, class = typename Mixed<A, B>::Type> auto max(A a, B b) {
  return a < b ? b : a;
}
}  // namespace as_cuda

}  // namespace wb_

template <class A, class B> auto random(A low, B high) -> decltype(low + high) {
  return wb_::between<decltype(low + high)>(low, high);
}
inline bool tossCoin() { return wb_::draw() >> 63; }
template <class T> bool tossCoin(T chance) {
  if constexpr (T(0.5) == T(0)) return random(0, 100) <= (long long)chance;
  else return wb_::unit() < chance;
}

struct CRandomGenerator {
  template <class A, class B> static auto random(A low, B high) { return ::random(low, high); }
  static int randInt(int low, int high) { return ::random(low, high); }
  static float randFloat(float low, float high) { return ::random(low, high); }
  static int getRandomIntMax(int high) { return ::random(0, high); }
  template <class... T> static bool tossCoin(T... chance) { return ::tossCoin(chance...); }
  constexpr const CRandomGenerator* operator->() const { return this; }
};
constexpr CRandomGenerator globalRandomGenerator{};
