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

template <class T>
struct Product {
  Rows out;
  Left left;
  Rows right;
  Index rows, inner, columns;
  bool adds = false;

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
    for (Index k = words_for<T>(inner); k > 0; k--, a += left.across, b += right.vectors)
#pragma GCC unroll 6
      for (int i = 0; i < height; i++)
#pragma GCC unroll 4
        for (int j = 0; j < vectors; j++)
          sums[i][j] = add_product(sums[i][j], a[i * left.down], b[j]);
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
inline void multiply(Rows out, Left left, Rows right, Index rows, Index inner, Index columns) {
  Product<T>{out, left, right, rows, inner, columns}.compute();
}

template <class T>
inline void multiply_add(Rows out, Left left, Rows right, Index rows, Index inner, Index columns) {
  Product<T>{out, left, right, rows, inner, columns, true}.compute();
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
