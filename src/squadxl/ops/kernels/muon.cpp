// Muon's update of weight matrices, each on one thread. Two of the three products in a step of
// its Newton-Schulz iteration are symmetric, so only their upper panels are computed.
#include "factor.h"

struct Matrix {
  Index rows, columns;
  float *weight, *momentum;
  const float* gradient;
};

struct Settings {
  float momentum, decay, rate;
  float a, b, c;  // the coefficients of 1, the Gram matrix and its square
};

template <class T>
struct Muon {
  Index parts, count, steps;
  const Settings* settings;
  const Matrix* matrices;
  Index* taken;  // starts at 0. Which thread takes a matrix does not change its result

  void forward(Index) const {
    for (Index n; (n = __atomic_fetch_add(taken, 1, __ATOMIC_RELAXED)) < count;) step(matrices[n]);
  }

  void step(const Matrix matrix) const {
    const Index rows = matrix.rows, columns = matrix.columns;
    const Index low = std::min(rows, columns), high = std::max(rows, columns);
    const bool tall = rows > columns;
    const Scratch x(low, high), upright(tall * high, low);
    const Rows update = tall ? upright : x;
    follow_gradient(update, matrix);
    if (tall) transpose(x, upright, high, low);
    orthogonalize(x, low, high);
    if (tall) transpose(upright, x, low, high);
    const float decay = settings->decay, size = settings->rate * std::sqrt(float(high));
    for (Index i = 0; i < rows; i++)
      for_each_vector(columns, [=](Index v, Index n, Index lanes) {
        float* weight = matrix.weight + i * columns + n;
        store(weight, decay * load(weight, lanes) - size * update[i][v], lanes);
      });
  }

  // Moves the momentum on, and gives Nesterov's update at a norm of one.
  void follow_gradient(Rows update, const Matrix matrix) const {
    const float keep = settings->momentum;
    Floats squares = {};
    for (Index i = 0; i < matrix.rows; i++)
      for_each_vector(matrix.columns, [=, &squares](Index v, Index n, Index lanes) {
        const Index at = i * matrix.columns + n;
        const Floats fresh = (1 - keep) * load(matrix.gradient + at, lanes);
        const Floats momentum = keep * load(matrix.momentum + at, lanes) + fresh;
        const Floats ahead = update[i][v] = keep * momentum + fresh;
        store(matrix.momentum + at, momentum, lanes);
        squares += ahead * ahead;
      });
    const float scale = 1 / std::max(std::sqrt(total(squares)), 1e-7f);
    for (Index n = 0; n < matrix.rows * update.vectors; n++) update[0][n] *= scale;
  }

  void orthogonalize(Rows x, Index low, Index high) const {
    const Scratch gram(low, low), mix(low, low);
    const Factor<T, ALONG> left(low, high), small_left(low, low);
    const Panels<T> x_t(high, low), x_panels(low, high), gram_panels(low, low);
    const float a = settings->a, b = settings->b, c = settings->c;
    for (Index step = 0; step < steps; step++) {
      for (Index i = 0; i < low; i++) left.set(i, x.floats(i), high);
      x_t.set_transposed(left);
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
  }
};

EXPORT_AS(Muon, forward, float)
EXPORT_AS(Muon, forward, bfloat16)
