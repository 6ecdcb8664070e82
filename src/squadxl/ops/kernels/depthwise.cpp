// A convolution of each channel along a row, which reads and writes zeros past the row's length.
#include "numbers.h"

template <class T>
struct Depthwise {
  Index parts, rows, columns, width, taps, behind;
  const Index* lengths;
  const T* in;          // [rows, columns, width]
  const float* weight;  // [taps, width]
  T* out;               // backward, its gradient
  T* d_in;
  float* d_weight;  // one for each part

  // Row `row` of `from`, between `margin` rows of zeros before it and `taps` after it.
  void read_row(const Scratch& to, const T* from, Index row, Index margin) const {
    for (Index i = 0; i < lengths[row]; i++)
      read(to[margin + i], from + (row * columns + i) * width, width);
    clear(to[margin + lengths[row]], taps * to.vectors);
  }

  void convolve(T* to, const Scratch& from, const Scratch& filter, const Scratch& sum,
                Index row) const {
    const Index count = filter.vectors, length = lengths[row];
    const Floats* w = filter[0];
    for (Index i = 0; i < length; i++) {
      const Floats* x = from[i];
      for (Index n = 0; n < count; n++) {
        Floats mixed = {};
        for (Index at = n; at < taps * count; at += count) mixed += w[at] * x[at];
        sum[0][n] = mixed;
      }
      write(to + (row * columns + i) * width, sum[0], width);
    }
    clear(to + (row * columns + length) * width, (columns - length) * width);
  }

  void forward(Index part) const {
    Scratch filter(taps, width), padded(columns + 2 * taps, width), sum(1, width);
    for (Index tap = 0; tap < taps; tap++) read(filter[tap], weight + tap * width, width);
    for (Index row = part; row < rows; row += parts) {
      read_row(padded, in, row, behind);
      convolve(out, padded, filter, sum, row);
    }
  }

  void backward(Index part) const {
    const Index ahead = taps - 1 - behind;
    Scratch flipped(taps, width), d_filter(taps, width), sum(1, width);
    Scratch padded(columns + 2 * taps, width), gradient(columns + 2 * taps, width);
    const Index count = sum.vectors;
    for (Index tap = 0; tap < taps; tap++)
      read(flipped[taps - 1 - tap], weight + tap * width, width);
    for (Index row = part; row < rows; row += parts) {
      read_row(padded, in, row, behind);
      read_row(gradient, out, row, ahead);
      convolve(d_in, gradient, flipped, sum, row);
      for (Index i = 0; i < lengths[row]; i++) {
        const Floats *g = gradient[ahead + i], *x = padded[i];
        Floats* d_w = d_filter[0];
        for (Index n = 0; n < count; n++) {
          Floats here = g[n];
          for (Index at = n; at < taps * count; at += count) d_w[at] += here * x[at];
        }
      }
    }
    for (Index tap = 0; tap < taps; tap++)
      write(d_weight + (part * taps + tap) * width, d_filter[tap], width);
  }
};

EXPORT(Depthwise)
