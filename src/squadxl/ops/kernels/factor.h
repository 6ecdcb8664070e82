// Matrices laid out for the products of product.h.
// Where the processor has bf16 dot products, each 32-bit word holds two bf16 values that are
// neighbours along the product's inner axis. Elsewhere a word is a float.
#pragma once

#include "product.h"

#ifdef HAS_BF16_DOT
inline Halves halves(const bfloat16* from, Index count) { return load_lanes<Halves>(from, count); }

inline Halves halves(const float* from, Index count) {
  return (Halves)_mm512_cvtneps_pbh(load(from, count));
}
#endif

// Sets a row of a factor whose inner axis runs along its rows.
template <class T, class U>
inline void set_along(Rows words, Index row, const U* from, Index count) {
  if constexpr (PER_WORD<T> == 1) return read(words[row], from, count);
#ifdef HAS_BF16_DOT
  bfloat16* to = reinterpret_cast<bfloat16*>(words[row]);
  for_each_vector(count, [=](Index, Index n, Index lanes) {
    store_lanes(to + n, halves(from + n, lanes), LANES);
  });
#endif
}

// Likewise where the inner axis runs down the rows. They must be set in rising order: an even row
// clears its partner, so that an odd count of them needs no more care.
template <class T, class U>
inline void set_down(Rows words, Index row, const U* from, Index count) {
  if constexpr (PER_WORD<T> == 1) return read(words[row], from, count);
#ifdef HAS_BF16_DOT
  Floats* to = words[row / 2];
  auto low = [=](Index n, Index lanes) {
    return (Words)_mm512_cvtepu16_epi32((__m256i)halves(from + n, lanes));
  };
  if (row % 2 == 0)
    for_each_vector(count, [=](Index v, Index n, Index lanes) { to[v] = (Floats)low(n, lanes); });
  else
    for_each_vector(count, [=](Index v, Index n, Index lanes) {
      to[v] = (Floats)((Words)to[v] | low(n, lanes) << 16);
    });
#endif
}

enum Inner { ALONG = 1, DOWN = 2, EITHER = ALONG | DOWN };

template <class T, Inner inner>
class Factor {
  // Floats lie the same for either axis, so one copy serves.
  static constexpr bool KEEPS_ALONG = PER_WORD<T> == 1 || inner & ALONG;
  static constexpr bool KEEPS_DOWN = PER_WORD<T> == 2 && inner & DOWN;
  const Scratch along_words, down_words;

  // Rows whose distance is a large power of two would compete for the same places in the cache.
  static Index spaced(Index words) { return words + LANES * (vectors_for(words) % 8 == 0); }

 public:
  Factor(Index rows, Index columns)
      : along_words(KEEPS_ALONG * rows, spaced(words_for<T>(columns))),
        down_words(KEEPS_DOWN * words_for<T>(rows), spaced(columns)) {}

  template <class U>
  void set(Index row, const U* from, Index count) const {
    if constexpr (KEEPS_ALONG) set_along<T>(along_words, row, from, count);
    if constexpr (KEEPS_DOWN) set_down<T>(down_words, row, from, count);
  }

  // As a left factor.
  Left plain() const {
    static_assert(inner & ALONG);
    return {along_words.floats(0), along_words.vectors * LANES, 1};
  }
  Left transposed() const { return {down().floats(0), 1, down().vectors * LANES}; }

  // As a right factor.
  Rows down() const {
    static_assert(inner & DOWN);
    return KEEPS_DOWN ? down_words : along_words;
  }
  void transpose_into(Rows to, Index rows, Index columns, Index first_row = 0) const {
    static_assert(inner & ALONG);
    transpose(to, along_words.from(first_row, 0), rows, words_for<T>(columns));
  }
};

// A large right factor, cut into panels of columns so that a product reads each in one sweep.
template <class T>
class Panels {
  const Index inner, columns, height;
  const Scratch words;

  Rows from(Index column) const { return words.from(column / PANEL * height, 0); }
  Index width_from(Index column) const { return std::min(PANEL, columns - column); }

 public:
  Panels(Index inner, Index columns)
      : inner(inner), columns(columns), height(vectors_for(words_for<T>(inner)) * LANES),
        words((columns + PANEL - 1) / PANEL * height, PANEL) {}

  // From a matrix [inner, columns] whose rows lie `step` apart.
  void set(const float* matrix, Index step) const {
    for (Index row = 0; row < inner; row++)
      for (Index at = 0; at < columns; at += PANEL)
        set_down<T>(from(at), row, matrix + row * step + at, width_from(at));
  }

  // From a matrix [columns, inner].
  void set_transposed(const float* matrix, Index step) const {
    const Factor<T, ALONG> some(PANEL, inner);
    for (Index at = 0; at < columns; at += PANEL) {
      for (Index n = 0; n < width_from(at); n++) some.set(n, matrix + (at + n) * step, inner);
      some.transpose_into(from(at), width_from(at), inner);
    }
  }

  void set_transposed(const Factor<T, ALONG>& matrix) const {
    for (Index at = 0; at < columns; at += PANEL)
      matrix.transpose_into(from(at), width_from(at), inner, at);
  }

  void multiply(Rows out, Left left, Index rows, Lookahead& ahead) const {
    for (Index at = 0; at < columns; at += PANEL)
      ::multiply<T>(out.from(0, at), left, from(at), rows, inner, width_from(at), ahead);
  }

  void multiply(Rows out, Left left, Index rows) const {
    Lookahead nothing;
    multiply(out, left, rows, nothing);
  }

  // For a product that is known to be symmetric.
  void multiply_symmetric(Rows out, Left left) const {
    Lookahead nothing;
    for (Index at = 0; at < columns; at += PANEL) {
      const Index width = width_from(at);
      ::multiply<T>(out.from(0, at), left, from(at), at + width, inner, width, nothing);
      transpose(out.from(at, 0), out.from(0, at), at, width);
    }
  }
};
