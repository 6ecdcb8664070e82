// What every kernel shares: vectors of floats, bf16, scratch space and the call from Python.
// Tensors hold float or bf16. Kernels compute in float, but for the factors of factor.h.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <vector>

using Index = int64_t;

#if defined(__AVX512BW__) && defined(__AVX512VL__)
#include <immintrin.h>
#define HAS_MASKS
#ifdef __AVX512BF16__
#define HAS_BF16_DOT
#endif
constexpr Index LANES = 16;
#elif defined(__AVX__)
constexpr Index LANES = 8;
#else
constexpr Index LANES = 4;
#endif

typedef float Floats __attribute__((vector_size(4 * LANES)));
typedef int32_t Ints __attribute__((vector_size(4 * LANES)));
typedef uint32_t Words __attribute__((vector_size(4 * LANES)));
typedef uint16_t Halves __attribute__((vector_size(2 * LANES)));
using bfloat16 = uint16_t;

// The first `count` elements, or a whole vector if there are more. Other lanes read as zero.
template <class Vector, class T>
inline Vector load_lanes(const T* from, Index count) {
  Vector lanes = {};
  if (count >= LANES) return std::memcpy(&lanes, from, sizeof lanes), lanes;
#ifdef HAS_MASKS
  if constexpr (sizeof(T) == 4) return (Vector)_mm512_maskz_loadu_ps((1 << count) - 1, from);
  else return (Vector)_mm256_maskz_loadu_epi16((1 << count) - 1, from);
#else
  for (Index n = 0; n < count; n++) lanes[n] = from[n];
  return lanes;
#endif
}

template <class Vector, class T>
inline void store_lanes(T* to, Vector lanes, Index count) {
  typedef T Unaligned __attribute__((vector_size(sizeof(Vector)), aligned(sizeof(T))));
  if (count >= LANES) return void(*reinterpret_cast<Unaligned*>(to) = lanes);
#ifdef HAS_MASKS
  if constexpr (sizeof(T) == 4) _mm512_mask_storeu_ps(to, (1 << count) - 1, (__m512)lanes);
  else _mm256_mask_storeu_epi16(to, (1 << count) - 1, (__m256i)lanes);
#else
  for (Index n = 0; n < count; n++) to[n] = lanes[n];
#endif
}

inline Floats load(const float* from, Index count) { return load_lanes<Floats>(from, count); }

inline Floats load(const bfloat16* from, Index count) {
  Halves halves = load_lanes<Halves>(from, count);
#ifdef HAS_MASKS  // GCC would widen each half of the vector on its own
  return (Floats)((Words)_mm512_cvtepu16_epi32((__m256i)halves) << 16);
#else
  return (Floats)(__builtin_convertvector(halves, Words) << 16);
#endif
}

inline void store(float* to, Floats values, Index count) { store_lanes(to, values, count); }

inline void store(bfloat16* to, Floats values, Index count) {
#ifdef HAS_BF16_DOT
  store_lanes(to, (Halves)_mm512_cvtneps_pbh(values), count);
#else  // to the nearest, ties to even
  Words bits = (Words)values, rounded = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
  store_lanes(to, __builtin_convertvector(rounded, Halves), count);
#endif
}

// Calls `work` with each vector's number, its first element and its length. The whole ones get
// code of their own, which has no masks.
template <class Work>
inline __attribute__((always_inline, flatten)) void for_each_vector(Index count, Work work) {
  const Index whole = count / LANES;
  for (Index v = 0; v < whole; v++) work(v, v * LANES, LANES);
  if (count % LANES) work(whole, whole * LANES, count % LANES);
}

// Reads a tensor's row into whole vectors, and writes one from them.
template <class T>
inline void read(Floats* to, const T* from, Index count) {
  for_each_vector(count, [=](Index v, Index n, Index lanes) { to[v] = load(from + n, lanes); });
}

template <class T>
inline void write(T* to, const Floats* from, Index count) {
  for_each_vector(count, [=](Index v, Index n, Index lanes) { store(to + n, from[v], lanes); });
}

// The processor does not foresee reads of short pieces that lie far apart.
template <class T>
inline __attribute__((always_inline)) void prefetch(const T* from, Index count) {
  for (Index n = 0; n < count; n += 64 / sizeof(T)) __builtin_prefetch(from + n, 0, 2);
}

template <class T>
inline void clear(T* to, Index count) {
  std::memset(to, 0, count * sizeof(T));
}

constexpr Index vectors_for(Index count) { return (count + LANES - 1) / LANES; }

// A view of a matrix.
struct Rows {
  Floats* data;
  Index vectors;  // from one row to the next

  Floats* operator[](Index row) const { return data + row * vectors; }
  float* floats(Index row) const { return reinterpret_cast<float*>((*this)[row]); }
  Rows from(Index row, Index column) const { return {(*this)[row] + column / LANES, vectors}; }
};

// A matrix of zeros, padded to whole vectors both ways. A vector before or after it may be read.
class Scratch : public Rows {
  std::vector<Floats> storage;

 public:
  Scratch(Index rows, Index columns)
      : storage(vectors_for(rows) * LANES * vectors_for(columns) + 2) {
    data = storage.data() + 1, vectors = vectors_for(columns);
  }
  Scratch(const Scratch&) = delete;
};

inline Ints lane_numbers() {
  Ints numbers;
#pragma GCC unroll 16
  for (int lane = 0; lane < LANES; lane++) numbers[lane] = lane;
  return numbers;
}

inline Floats larger(Floats a, Floats b) { return a > b ? a : b; }

template <class Combine>
inline float fold(Floats values, Combine combine) {
#pragma GCC unroll 4
  for (int half = LANES / 2; half; half /= 2) {
    Floats swapped;
#pragma GCC unroll 16
    for (int lane = 0; lane < LANES; lane++) swapped[lane] = values[lane ^ half];
    values = combine(values, swapped);
  }
  return values[0];
}

inline float total(Floats values) {
  return fold(values, [](Floats a, Floats b) { return a + b; });
}

// Zero below exp(-40), so that no product becomes a slow denormal. NaN stays NaN.
inline Floats exponential(Floats x) {
  constexpr float ROUNDER = 12582912;  // adding it leaves the nearest integer in the low bits
  Floats within = x > 40 ? Floats{} + 40 : x;
  Floats shifted = within * 1.44269504f + ROUNDER, power = shifted - ROUNDER;
  Floats r = within - power * 0.693359375f + power * 2.12194440e-4f;
  Floats series = r * (1.f / 720) + 1.f / 120;
  for (float coefficient : {1.f / 24, 1.f / 6, 0.5f, 1.f, 1.f}) series = series * r + coefficient;
  return x < -40 ? Floats{} : series * (Floats)(((Words)shifted + 127) << 23);
}

inline Floats sigmoid(Floats x) { return 1 / (1 + exponential(-x)); }

// Within 0.0001, for results that are rounded to bf16 anyway.
inline Floats rough_sigmoid(Floats x) {
#ifdef HAS_BF16_DOT
  const Floats limit = Floats{} + 60;  // these two pass on a NaN in their second operand
  const Floats power = _mm512_max_ps(-limit, _mm512_min_ps(limit, x * -1.44269504f));
  const Floats r = _mm512_reduce_ps(power, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
  const Floats series = ((0.07802452f * r + 0.22629801f) * r + 0.69567747f) * r + 1;  // 2^r
  return _mm512_rcp14_ps(1 + (Floats)_mm512_scalef_ps(series, power));
#else
  return sigmoid(x);
#endif
}

// A kernel is a struct of pointers and integers, which Python lays out in the same order.
// Its work is dealt to `parts` threads in a fixed way, so that results repeat bit for bit.
template <class Kernel>
bool run(const Kernel* kernel, Index fields, void (Kernel::*work)(Index) const) {
  if (fields * sizeof(Index) != sizeof(Kernel)) return false;
#pragma omp parallel for num_threads(kernel->parts) schedule(static, 1)
  for (Index part = 0; part < kernel->parts; part++) (kernel->*work)(part);
  return true;
}

#define EXPORT_AS(Kernel, work, T)                                                  \
  extern "C" bool Kernel##_##work##_##T(const Kernel<T>* kernel, Index fields) {    \
    return run(kernel, fields, &Kernel<T>::work);                                   \
  }

#define EXPORT(Kernel)                  \
  EXPORT_AS(Kernel, forward, float)     \
  EXPORT_AS(Kernel, forward, bfloat16)  \
  EXPORT_AS(Kernel, backward, float)    \
  EXPORT_AS(Kernel, backward, bfloat16)
