// What an evaluator can use on a GPU. NVRTC has no standard library. common.hpp comes before this.

using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long long;
using uint = unsigned;
using ushort = unsigned short;
using ulong = unsigned long;

// As in <cmath>, whole numbers and mixed types count as double.
#define WB_UNARY(f) template <class T> double f(T x) { return f(double(x)); }
#define WB_BINARY(f) template <class A, class B> \
  double f(A x, B y) { return f(double(x), double(y)); }
#define WB_UNARIES(X) X(sqrt) X(cbrt) X(exp) X(exp2) X(expm1) X(log) X(log2) X(log10) X(log1p) \
  X(sin) X(cos) X(tan) X(asin) X(acos) X(atan) X(sinh) X(cosh) X(tanh) X(asinh) X(acosh) X(atanh) \
  X(fabs) X(floor) X(ceil) X(round) X(trunc) X(rint) X(erf) X(erfc) X(tgamma) X(lgamma)
#define WB_BINARIES(X) X(pow) X(atan2) X(fmod) X(hypot) X(fmin) X(fmax) X(copysign)
#define WB_IN_STD(name) using ::name, ::name##f;
WB_UNARIES(WB_UNARY) WB_BINARIES(WB_BINARY)

namespace std {

WB_UNARIES(WB_IN_STD) WB_BINARIES(WB_IN_STD)
using ::abs, ::isnan, ::isinf, ::isfinite, ::signbit, ::fma, ::ldexp, ::memcpy, ::memset, ::size_t;
using ::lround, ::llround, ::lrint, ::labs, ::llabs, ::modf, ::frexp, ::printf;
using ::int8_t, ::int16_t, ::int32_t, ::int64_t, ::uint8_t, ::uint16_t, ::uint32_t, ::uint64_t;
class ostream;
template <class T> constexpr T min(T a, T b) { return b < a ? b : a; }
template <class T> constexpr T max(T a, T b) { return a < b ? b : a; }
template <class T> constexpr T clamp(T x, T low, T high) { return max(low, min(x, high)); }
template <class T> void swap(T& a, T& b) { T kept = a; a = b, b = kept; }

template <class T> struct numeric_limits;
#define WB_LIMITS(T, HIGHEST, SMALLEST, LOWEST, EPSILON) template <> struct numeric_limits<T> { \
  static constexpr T max() { return HIGHEST; } \
  static constexpr T min() { return SMALLEST; } \
  static constexpr T lowest() { return LOWEST; } \
  static constexpr T epsilon() { return EPSILON; } \
  static T infinity() { return __int_as_float(0x7F800000); } };
WB_LIMITS(float, 0x1.FFFFFEp127f, 0x1p-126f, -0x1.FFFFFEp127f, 0x1p-23f)
WB_LIMITS(double, 0x1.FFFFFFFFFFFFFp1023, 0x1p-1022, -0x1.FFFFFFFFFFFFFp1023, 0x1p-52)
WB_LIMITS(int, 0x7FFFFFFF, -0x7FFFFFFF - 1, -0x7FFFFFFF - 1, 0)
WB_LIMITS(unsigned, ~0u, 0, 0, 0)
WB_LIMITS(long, ~0ul >> 1, ~(~0ul >> 1), ~(~0ul >> 1), 0)
WB_LIMITS(long long, ~0ull >> 1, ~(~0ull >> 1), ~(~0ull >> 1), 0)

}  // namespace std
using namespace std;

// The host's preprocessor has turned INFINITY, HUGE_VAL and NAN into these.
#define __builtin_inff() __int_as_float(0x7F800000)
#define __builtin_huge_valf() __builtin_inff()
#define __builtin_huge_val() double(__builtin_inff())
#define __builtin_nanf(text) __int_as_float(0x7FC00000)
#define __builtin_popcount __popc
#define __builtin_popcountll __popcll
#define __null nullptr
#define register

namespace wb_ {

__device__ Control control[1];

inline Word& stream() {
  __shared__ Word states[WB_BLOCK];
  return states[threadIdx.x];
}

template <class Self> struct Individual : Head {
  static constexpr float pMutationPerGene = 0.05f;
  float getFitness() const { return fitness; }
};

inline Word thread() { return Word(blockIdx.x) * WB_BLOCK + threadIdx.x; }

template <class T> void load(T& variable, const char*& from) {
  for (Word k = thread(); k < sizeof variable; k += Word(gridDim.x) * WB_BLOCK)
    ((char*)&variable)[k] = from[k];
  from += sizeof variable;
}

}  // namespace wb_

#if WB_HAS_TREES
namespace wb_ {

struct OnlyTheTree {};
struct Rows {
  float* table;
  Word width;
  float* operator[](int row) const { return table + row * width; }
};
__device__ int case_count;

template <int TEAM> double team_sum(double total) {
  for (int step = TEAM / 2; step; step /= 2) total += __shfl_xor_sync(~0u, total, step);
  return total;
}

}  // namespace wb_

__device__ wb_::Rows inputs;
__device__ float* outputs;

namespace wb_ {

// The cases are used in place: each case's inputs, then all outputs, then the number of cases.
inline void load_cases(const char*& from, Word bytes) {
  Word floats = bytes / sizeof(float) - 1;
  int count = ((const int*)from)[floats];
  if (!thread()) {
    case_count = count;
    inputs = {(float*)from, floats / count - 1};
    outputs = inputs[count];
  }
  from += bytes;
}

}  // namespace wb_
#endif
