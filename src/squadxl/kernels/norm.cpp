// Layer normalisation. Backward works the mean and the spread out again, from the input.
#include "numbers.h"

constexpr float EPSILON = 1e-5f;

template <class T>
struct Norm {
  Index parts, rows, width;
  const T* in;
  const float *weight, *bias;
  T* out;  // backward, its gradient
  T* d_in;
  float *d_weight, *d_bias;  // one for each part

  struct Moments {
    float mean, scale;
  };

  // Rows go a few at a time, pass by pass, so that one row's sums need not wait for another's.
  static constexpr Index AT_ONCE = 8;

  void measure(Index first, Index count, Moments* moments) const {
    const Index w = width;
    for (Index row = 0; row < count; row++) {
      Floats sum = {};
      for (Index n = 0; n < w; n += LANES) sum += load(in + (first + row) * w + n, w - n);
      moments[row].mean = total(sum) / w;
    }
    for (Index row = 0; row < count; row++) {
      Floats squares = {};
      for (Index n = 0; n < w; n += LANES) {
        Floats centred = load(in + (first + row) * w + n, w - n) - moments[row].mean;
        squares += lane_numbers() < int(w - n) ? centred * centred : Floats{};
      }
      moments[row].scale = 1 / std::sqrt(total(squares) / w + EPSILON);
    }
  }

  Floats standard(Index row, Index n, Moments moments) const {
    return (load(in + row * width + n, width - n) - moments.mean) * moments.scale;
  }

  void forward(Index part) const {
    const Index w = width, end = rows * (part + 1) / parts;
    Moments moments[AT_ONCE];
    for (Index first = rows * part / parts; first < end; first += AT_ONCE) {
      const Index count = std::min(AT_ONCE, end - first);
      measure(first, count, moments);
      for (Index n = 0; n < w; n += LANES) {
        Floats gain = load(weight + n, w - n), shift = load(bias + n, w - n);
        for (Index row = first; row < first + count; row++)
          store(out + row * w + n, standard(row, n, moments[row - first]) * gain + shift, w - n);
      }
    }
  }

  void backward(Index part) const {
    const Index w = width, end = rows * (part + 1) / parts;
    Scratch sums(2, w);
    Moments moments[AT_ONCE];
    float mean[AT_ONCE], slope[AT_ONCE];
    for (Index first = rows * part / parts; first < end; first += AT_ONCE) {
      const Index count = std::min(AT_ONCE, end - first);
      measure(first, count, moments);
      for (Index row = first, at = 0; at < count; row++, at++) {
        Floats plain = {}, along = {};
        for (Index n = 0; n < w; n += LANES) {
          Floats gradient = load(out + row * w + n, w - n) * load(weight + n, w - n);
          plain += gradient, along += gradient * standard(row, n, moments[at]);
        }
        mean[at] = total(plain) / w, slope[at] = total(along) / w;
      }
      for (Index n = 0; n < w; n += LANES) {
        Floats gain = load(weight + n, w - n), d_gain = {}, d_shift = {};
        for (Index row = first, at = 0; at < count; row++, at++) {
          Floats x = standard(row, n, moments[at]), gradient = load(out + row * w + n, w - n);
          d_gain += gradient * x, d_shift += gradient;
          Floats d_x = (gradient * gain - mean[at] - slope[at] * x) * moments[at].scale;
          store(d_in + row * w + n, d_x, w - n);
        }
        sums[0][n / LANES] += d_gain, sums[1][n / LANES] += d_shift;
      }
    }
    write(d_weight + part * w, sums[0], w);
    write(d_bias + part * w, sums[1], w);
  }
};

EXPORT(Norm)
