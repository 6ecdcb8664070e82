// A linear layer on the real tokens of padded rows, a few tokens at a time. Padding gets zeros.
#include "factor.h"

template <class T>
struct Linear {
  Index parts, rows, columns, inputs, outputs, relu;
  const Index* lengths;
  const T* in;          // [rows, columns, inputs]
  const float* weight;  // [outputs, inputs]
  const float* bias;    // may be null
  T* out;               // [rows, columns, outputs]; backward, null without relu
  const T* d_out;
  T* d_in;
  float *d_weight, *d_bias;  // one for each part

  // The weight is read once a turn, and its gradient is read and written once a long turn.
  // A panel of a long turn's tokens has 96 words a column, so that it fits the nearest cache.
  static constexpr Index TURN = 48 / PER_WORD<T>, LONG_TURN = 96 * PER_WORD<T>;
  using Tokens = std::vector<Index>;

  // This part's share of the real tokens. It clears its share of the padding in `result`.
  Tokens take_tokens(Index part, T* result, Index width) const {
    Tokens all;
    all.reserve(rows * columns);
    for (Index row = 0; row < rows; row++) {
      for (Index n = 0; n < lengths[row]; n++) all.push_back(row * columns + n);
      if (row % parts == part)
        clear(result + (row * columns + lengths[row]) * width, (columns - lengths[row]) * width);
    }
    return {all.begin() + all.size() * part / parts, all.begin() + all.size() * (part + 1) / parts};
  }

  static void look_at(Lookahead& ahead, const Tokens& tokens, Index first, const T* tensor,
                      Index width) {
    const Index end = std::min<Index>(first + TURN, tokens.size());
    if (first < end) ahead.add(tensor, tokens[first], tokens[end - 1] + 1, width);
  }

  void forward(Index part) const {
    const Panels<T> weights(inputs, outputs);
    const Factor<T, ALONG> token(TURN, inputs);
    const Scratch sums(TURN, outputs), shift(1, outputs);
    weights.set_transposed(weight, inputs);
    if (bias) read(shift[0], bias, outputs);
    const Tokens tokens = take_tokens(part, out, outputs);
    for (Index first = 0, end = tokens.size(); first < end; first += TURN) {
      const Index count = std::min(TURN, end - first), *at = &tokens[first];
      for (Index i = 0; i < count; i++) token.set(i, in + at[i] * inputs, inputs);
      Lookahead ahead;
      look_at(ahead, tokens, first + TURN, in, inputs);
      look_at(ahead, tokens, first, out, outputs);
      weights.multiply(sums, token.plain(), count, ahead);
      for (Index i = 0; i < count; i++) finish(out + at[i] * outputs, sums[i], shift[0]);
    }
  }

  void finish(T* to, const Floats* sum, const Floats* shift) const {
    const Floats floor = Floats{} - (relu ? 0 : INFINITY);
    for (Index n = 0, width = outputs; n < width; n += LANES)
      store(to + n, larger(floor, *sum++ + *shift++), width - n);
  }

  void backward(Index part) const {
    const Panels<T> weights(outputs, inputs);
    const Factor<T, DOWN> token(LONG_TURN, inputs);
    const Factor<T, EITHER> gradient(LONG_TURN, outputs);
    const Scratch sums(TURN, inputs), weight_sum(outputs, inputs);
    const Scratch bias_sum(1, outputs), passed(1, outputs);
    weights.set(weight, inputs);
    const Tokens tokens = take_tokens(part, d_in, inputs);
    for (Index first = 0, end = tokens.size(); first < end; first += TURN) {
      const Index count = std::min(TURN, end - first), *at = &tokens[first];
      const Index held = first % LONG_TURN;
      for (Index i = 0; i < count; i++) {
        token.set(held + i, in + at[i] * inputs, inputs);
        if (bias || relu) {
          pass_back(at[i], passed[0], bias_sum[0]);
          gradient.set(held + i, passed.floats(0), outputs);
        } else {
          gradient.set(held + i, d_out + at[i] * outputs, outputs);
        }
      }
      Lookahead ahead;
      look_at(ahead, tokens, first + TURN, in, inputs);
      look_at(ahead, tokens, first + TURN, out, outputs);
      look_at(ahead, tokens, first + TURN, d_out, outputs);
      look_at(ahead, tokens, first, d_in, inputs);
      weights.multiply(sums, gradient.plain().from(held), count, ahead);
      for (Index i = 0; i < count; i++) write(d_in + at[i] * inputs, sums[i], inputs);
      if (held + count == LONG_TURN || first + count == end)
        multiply_add<T>(weight_sum, gradient.transposed(), token.down(), outputs, held + count,
                        inputs, ahead);
    }
    for (Index n = 0; n < outputs; n++)
      write(d_weight + (part * outputs + n) * inputs, weight_sum[n], inputs);
    write(d_bias + part * outputs, bias_sum[0], outputs);
  }

  // One token's gradient, through the ReLU.
  void pass_back(Index token, Floats* to, Floats* sum) const {
    const Index width = outputs;
    const T *above = d_out + token * width, *result = relu ? out + token * width : nullptr;
    for (Index n = 0; n < width; n += LANES) {
      Floats gradient = load(above + n, width - n);
      if (result) gradient = load(result + n, width - n) > 0 ? gradient : Floats{};
      *sum++ += *to++ = gradient;
    }
  }
};

EXPORT(Linear)
