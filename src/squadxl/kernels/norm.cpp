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

  // Rows go a few at a time, pass by pass, so that one row's sums need not wait for another's.
  static constexpr Index AT_ONCE = 4;
  // The passes read in bursts, which the processor's own prefetching does not keep up with.
  static constexpr Index ROWS_AHEAD = 2 * AT_ONCE;

  void look_ahead(const T* tensor, Index row) const {
    if (row + ROWS_AHEAD < rows) prefetch(tensor + (row + ROWS_AHEAD) * width, width);
  }

  // Puts each row less its mean in `centred`, and one over its spread in `scales`.
  void centre(Index first, Index count, Rows centred, float* scales) const {
    const Index w = width;
    float means[AT_ONCE];
    for (Index i = 0; i < count; i++) {
      const T* from = in + (first + i) * w;
      look_ahead(in, first + i);
      Floats sum = {};
      for_each_vector(w, [=, &sum](Index v, Index n, Index lanes) {
        sum += centred[i][v] = load(from + n, lanes);
      });
      means[i] = total(sum) / w;
    }
    for (Index i = 0; i < count; i++) {
      look_ahead(out, first + i);
      Floats squares = {};
      for_each_vector(w, [=, &squares, mean = means[i]](Index v, Index, Index lanes) {
        const Floats x = lane_numbers() < int(lanes) ? centred[i][v] - mean : Floats{};
        centred[i][v] = x, squares += x * x;
      });
      scales[i] = 1 / std::sqrt(total(squares) / w + EPSILON);
    }
  }

  void forward(Index part) const {
    const Index w = width, end = rows * (part + 1) / parts;
    const Scratch held(AT_ONCE, w);
    const Rows centred = held;
    const float *gain = weight, *shift = bias;
    float scales[AT_ONCE];
    for (Index first = rows * part / parts; first < end; first += AT_ONCE) {
      const Index count = std::min(AT_ONCE, end - first);
      centre(first, count, centred, scales);
      for (Index i = 0; i < count; i++) {
        T* to = out + (first + i) * w;
        for_each_vector(w, [=, scale = scales[i]](Index v, Index n, Index lanes) {
          const Floats x = centred[i][v] * scale;
          store(to + n, x * load(gain + n, lanes) + load(shift + n, lanes), lanes);
        });
      }
    }
  }

  void backward(Index part) const {
    const Index w = width, end = rows * (part + 1) / parts;
    const Scratch held(2 * AT_ONCE, w), sums(2, w);
    const Rows standard = held, d_standard = held.from(AT_ONCE, 0);
    const float* gain = weight;
    Floats *d_gain = sums[0], *d_shift = sums[1];
    float scales[AT_ONCE], means[AT_ONCE], slopes[AT_ONCE];
    for (Index first = rows * part / parts; first < end; first += AT_ONCE) {
      const Index count = std::min(AT_ONCE, end - first);
      centre(first, count, standard, scales);
      for (Index i = 0; i < count; i++) {
        const T* above = out + (first + i) * w;
        look_ahead(d_in, first + i);
        Floats plain = {}, along = {};
        for_each_vector(w, [=, &plain, &along, scale = scales[i]](Index v, Index n, Index lanes) {
          const Floats gradient = load(above + n, lanes), x = standard[i][v] *= scale;
          const Floats d_x = d_standard[i][v] = gradient * load(gain + n, lanes);
          d_gain[v] += gradient * x, d_shift[v] += gradient;
          plain += d_x, along += d_x * x;
        });
        means[i] = total(plain) / w, slopes[i] = total(along) / w;
      }
      for (Index i = 0; i < count; i++) {
        T* to = d_in + (first + i) * w;
        const float mean = means[i], slope = slopes[i], scale = scales[i];
        for_each_vector(w, [=](Index v, Index n, Index lanes) {
          store(to + n, (d_standard[i][v] - mean - slope * standard[i][v]) * scale, lanes);
        });
      }
    }
    write(d_weight + part * w, d_gain, w);
    write(d_bias + part * w, d_shift, w);
  }
};

EXPORT(Norm)
