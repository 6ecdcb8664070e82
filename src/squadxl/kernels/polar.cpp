// Muon's Newton-Schulz iteration, one matrix at a time. Two of a step's three products are
// symmetric, so only their upper panels are computed.
#include "factor.h"

template <class T>
struct Polar {
  Index parts, count, rows, columns, steps;
  const float* coefficients;  // of 1, the Gram matrix and its square
  const float* in;            // [count, rows, columns]
  float* out;

  void forward(Index part) const {
    const Index low = std::min(rows, columns), high = std::max(rows, columns);
    const bool tall = rows > columns;
    const Scratch x(low, high), upright(tall * high, low), gram(low, low), mix(low, low);
    const Rows given = tall ? upright : x;
    const Factor<T, ALONG> left(low, high), small_left(low, low);
    const Panels<T> x_t(high, low), x_panels(low, high), gram_panels(low, low);
    const float a = coefficients[0], b = coefficients[1], c = coefficients[2];
    for (Index matrix = part; matrix < count; matrix += parts) {
      read_normalised(given, in + matrix * rows * columns);
      if (tall) transpose(x, upright, high, low);
      for (Index step = 0; step < steps; step++) {
        for (Index i = 0; i < low; i++) left.set(i, x.floats(i), high);
        x_t.set_transposed(x.floats(0), x.vectors * LANES);
        x_panels.set(x.floats(0), x.vectors * LANES);
        x_t.multiply_symmetric(gram, left.plain());
        for (Index i = 0; i < low; i++) small_left.set(i, gram.floats(i), low);
        gram_panels.set(gram.floats(0), gram.vectors * LANES);
        gram_panels.multiply_symmetric(mix, small_left.plain());
        for (Index i = 0; i < low; i++) {
          for (Index n = 0; n < mix.vectors; n++) mix[i][n] = b * gram[i][n] + c * mix[i][n];
          mix.floats(i)[i] += a;
          small_left.set(i, mix.floats(i), low);
        }
        x_panels.multiply(x, small_left.plain(), low);
      }
      if (tall) transpose(upright, x, low, high);
      for (Index i = 0; i < rows; i++)
        write(out + (matrix * rows + i) * columns, given[i], columns);
    }
  }

  void read_normalised(Rows to, const float* from) const {
    Floats squares = {};
    for (Index i = 0; i < rows; i++) {
      read(to[i], from + i * columns, columns);
      for (Index n = 0; n < to.vectors; n++) squares += to[i][n] * to[i][n];
    }
    const float scale = 1 / std::max(std::sqrt(total(squares)), 1e-7f);
    for (Index n = 0; n < rows * to.vectors; n++) to[0][n] *= scale;
  }
};

EXPORT_AS(Polar, forward, float)
EXPORT_AS(Polar, forward, bfloat16)
