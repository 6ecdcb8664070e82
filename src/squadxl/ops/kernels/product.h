// Products of matrices that fit the cache, where a library call would cost more than the work.
// Their factors hold 32-bit words, as factor.h lays them out, and their sums are floats.
#pragma once

#include "numbers.h"

#ifdef HAS_BF16_DOT
template <class T>
constexpr Index PER_WORD = 4 / sizeof(T);
#else
template <class T>
constexpr Index PER_WORD = 1;
#endif

template <class T>
constexpr Index words_for(Index count) {
  return (count + PER_WORD<T> - 1) / PER_WORD<T>;
}

// The tile of sums that the registers hold.
constexpr int HEIGHT = 6, VECTORS = LANES == 16 ? 4 : 2;
constexpr Index PANEL = VECTORS * LANES;

// The left factor. Its words are read one at a time, so it can be transposed for free.
struct Left {
  const float* data;
  Index down, across;

  Left from(Index row) const { return {data + row * down, down, across}; }
};

// Memory that is needed next. A tile fetches a little of it with each word of the inner axis, so
// that the wait for it passes during the product. Fetched in bursts, it would only stall there.
class Lookahead {
  struct Span {
    const char *at, *end;
  } spans[4];
  Index count = 0;

 public:
  static constexpr Index STEP = 32;  // bytes

  // Entries `first` to `end` of a tensor whose entries have `size` elements. It may be null.
  template <class T>
  void add(const T* tensor, Index first, Index end, Index size) {
    const char* bytes = reinterpret_cast<const char*>(tensor);
    if (tensor) spans[count++] = {bytes + first * size * sizeof(T), bytes + end * size * sizeof(T)};
  }

  // Where the next `steps` begin, or null if nothing is left.
  const char* take(Index steps) {
    if (!count) return nullptr;
    Span& span = spans[count - 1];
    const char* begin = span.at;
    count -= (span.at += steps * STEP) >= span.end;
    return begin;
  }
};

template <class T>
struct Product {
  Rows out;
  Left left;
  Rows right;
  Index rows, inner, columns;
  Lookahead& ahead;
  bool adds;

  static Floats add_product(Floats sum, float a, Floats b) {
#ifdef HAS_BF16_DOT
    if constexpr (PER_WORD<T> == 2)
      return _mm512_dpbf16_ps(sum, (__m512bh)_mm512_set1_ps(a), (__m512bh)b);
#endif
    return sum + a * b;
  }

  template <int height, int vectors>
  void tile(Index row, Index first) const {
    if constexpr (height > 1)
      if (rows - row < height) return tile<height - 1, vectors>(row, first);
    Floats sums[height][vectors] = {};
    const float* a = left.data + row * left.down;
    const Floats* b = right[0] + first;
    Floats* to = out[row] + first;
    const Index step = out.vectors;
    const bool keeps = adds;
    if (keeps)
      for (int i = 0; i < height; i++) prefetch(to + i * step, vectors);
    const char* wanted = ahead.take(words_for<T>(inner));
    const Index onward = wanted ? Lookahead::STEP : 0;
    if (!wanted) wanted = reinterpret_cast<const char*>(a);
    for (Index k = words_for<T>(inner); k > 0; k--, a += left.across, b += right.vectors) {
      __builtin_prefetch(wanted, 0, 2);
      wanted += onward;
#pragma GCC unroll 6
      for (int i = 0; i < height; i++)
#pragma GCC unroll 4
        for (int j = 0; j < vectors; j++)
          sums[i][j] = add_product(sums[i][j], a[i * left.down], b[j]);
    }
#pragma GCC unroll 6
    for (int i = 0; i < height; i++, to += step)
#pragma GCC unroll 4
      for (int j = 0; j < vectors; j++) to[j] = keeps ? to[j] + sums[i][j] : sums[i][j];
  }

  template <int vectors>
  __attribute__((noinline)) void panel(Index first) const {
    if constexpr (vectors > 1)
      if ((first + vectors - 1) * LANES >= columns) return panel<vectors - 1>(first);
    for (Index row = 0; row < rows; row += HEIGHT) tile<HEIGHT, vectors>(row, first);
  }

  void compute() const {
    for (Index first = 0; first * LANES < columns; first += VECTORS) panel<VECTORS>(first);
  }
};

// out[rows, columns] = left[rows, inner] right[inner, columns], on to the end of the last vector.
template <class T>
inline void multiply(Rows out, Left left, Rows right, Index rows, Index inner, Index columns,
                     Lookahead& ahead) {
  Product<T>{out, left, right, rows, inner, columns, ahead, false}.compute();
}

template <class T>
inline void multiply_add(Rows out, Left left, Rows right, Index rows, Index inner, Index columns,
                         Lookahead& ahead) {
  Product<T>{out, left, right, rows, inner, columns, ahead, true}.compute();
}

template <int first>
inline Floats interleave(Floats a, Floats b) {
  Floats mixed;
#pragma GCC unroll 16
  for (int lane = 0; lane < LANES; lane++) mixed[lane] = (lane % 2 ? b : a)[first + lane / 2];
  return mixed;
}

// The rows of `from` become columns of `to`, a square of vectors at a time.
inline void transpose(Rows to, Rows from, Index rows, Index columns) {
  for (Index down = 0; down < vectors_for(rows); down++)
    for (Index across = 0; across < vectors_for(columns); across++) {
      Floats square[LANES], mixed[LANES];
#pragma GCC unroll 16
      for (int n = 0; n < LANES; n++) square[n] = from[down * LANES + n][across];
#pragma GCC unroll 4
      for (int round = 1; round < LANES; round *= 2) {
#pragma GCC unroll 8
        for (int n = 0; n < LANES / 2; n++) {
          mixed[2 * n] = interleave<0>(square[n], square[n + LANES / 2]);
          mixed[2 * n + 1] = interleave<LANES / 2>(square[n], square[n + LANES / 2]);
        }
#pragma GCC unroll 16
        for (int n = 0; n < LANES; n++) square[n] = mixed[n];
      }
#pragma GCC unroll 16
      for (int n = 0; n < LANES; n++) to[across * LANES + n][down] = square[n];
    }
}
