// A linear layer on the real tokens of padded rows, a few tokens at a time. Padding gets zeros.
#include "factor.h"

template <class T>
struct Linear {
  Index parts, rows, columns, inputs, outputs, rectifies;
  const Index* lengths;
  const T* in;          // [rows, columns, inputs]
  const float* weight;  // [outputs, inputs]
  const float* bias;    // may be null
  T* out;               // [rows, columns, outputs]; backward, null unless it rectifies
  const T* d_out;
  T* d_in;
  float *d_weight, *d_bias;  // one for each part

  // A weight's gradient is read and written once a turn, so the backward pass takes longer turns.
  static constexpr Index TURN = 24, LONG_TURN = 192;

  // This part's share of the real tokens. It clears its share of the padding in `result`.
  std::vector<Index> take_tokens(Index part, T* result, Index width) const {
    std::vector<Index> all;
    for (Index row = 0; row < rows; row++) {
      for (Index n = 0; n < lengths[row]; n++) all.push_back(row * columns + n);
      if (row % parts == part)
        clear(result + (row * columns + lengths[row]) * width, (columns - lengths[row]) * width);
    }
    return {all.begin() + all.size() * part / parts, all.begin() + all.size() * (part + 1) / parts};
  }

  void forward(Index part) const {
    const Panels<T> weights(inputs, outputs);
    weights.set_transposed(weight, inputs);
    const Factor<T, ALONG> token(TURN, inputs);
    const Scratch sums(TURN, outputs), shift(1, outputs);
    if (bias) read(shift[0], bias, outputs);
    const std::vector<Index> tokens = take_tokens(part, out, outputs);
    for (Index first = 0, end = tokens.size(); first < end; first += TURN) {
      const Index count = std::min(TURN, end - first), *at = &tokens[first], width = outputs;
      for (Index i = 0; i < count; i++) token.set(i, in + at[i] * inputs, inputs);
      weights.multiply(sums, token.plain(), count);
      for (Index i = 0; i < count; i++) {
        T* to = out + at[i] * width;
        const Floats *sum = sums[i], *b = shift[0];
        const Floats floor = Floats{} - (rectifies ? 0 : INFINITY);
        for (Index n = 0; n < width; n += LANES) store(to + n, larger(floor, *sum++ + *b++), width - n);
      }
    }
  }

  void backward(Index part) const {
    const Panels<T> weights(outputs, inputs);
    weights.set(weight, inputs);
    const Factor<T, DOWN> token(LONG_TURN, inputs);
    const Factor<T, EITHER> gradient(LONG_TURN, outputs);
    const Scratch sums(TURN, inputs), weight_sum(outputs, inputs), bias_sum(1, outputs), row(1, outputs);
    const std::vector<Index> tokens = take_tokens(part, d_in, inputs);
    for (Index first = 0, end = tokens.size(); first < end; first += LONG_TURN) {
      const Index count = std::min(LONG_TURN, end - first), *at = &tokens[first];
      for (Index done = 0; done < count; done += TURN) {
        const Index now = std::min(TURN, count - done);
        for (Index i = done; i < done + now; i++) {
          token.set(i, in + at[i] * inputs, inputs);
          if (bias || rectifies) {
            pass_back(at[i], row[0], bias_sum[0]);
            gradient.set(i, row.floats(0), outputs);
          } else {
            gradient.set(i, d_out + at[i] * outputs, outputs);
          }
        }
        weights.multiply(sums, gradient.plain().from(done), now);
        for (Index i = 0; i < now; i++) write(d_in + at[done + i] * inputs, sums[i], inputs);
      }
      multiply_add<T>(weight_sum, gradient.transposed(), token.down(), outputs, count, inputs);
    }
    for (Index n = 0; n < outputs; n++)
      write(d_weight + (part * outputs + n) * inputs, weight_sum[n], inputs);
    write(d_bias + part * outputs, bias_sum[0], outputs);
  }

  // One token's gradient, through the rectifier.
  void pass_back(Index token, Floats* to, Floats* sum) const {
    const Index width = outputs;
    const T *above = d_out + token * width, *result = rectifies ? out + token * width : nullptr;
    for (Index n = 0; n < width; n += LANES) {
      Floats gradient = load(above + n, width - n);
      if (result) gradient = load(result + n, width - n) > 0 ? gradient : Floats{};
      *sum++ += *to++ = gradient;
    }
  }
};

EXPORT(Linear)
