// A two-way LSTM, given the inputs' share of each gate. A lane is one direction of some rows, and
// one thread takes it through all its steps. A row stops at its length, and is zero after it.
#include "factor.h"

template <class T>
struct Lstm {
  Index parts, shares, batch, tokens, width;  // the rows are cut into `shares`
  const Index* lengths;
  const float* weight;  // [(ahead, reverse), (input, forget, candidate, output), width, width]
  const float* bias;    // [2, 4, width]
  T* inputs;            // [batch, tokens, 2, 4, width]; backward, their gradient
  T* out;               // [batch, tokens, 2, width]
  T* gates;             // [2, steps, batch, 4, width]; null if no gradient is needed
  float* cells;         // [2, steps, batch, width]; likewise
  const T* d_out;
  float *d_weight, *d_bias;  // one for each share

  static constexpr Index TURN = 192;  // tokens that are added to the weight's gradient at once

  static Floats open(Floats x) { return sizeof(T) == 2 ? rough_sigmoid(x) : sigmoid(x); }
  static Floats squash(Floats x) { return 2 * open(2 * x) - 1; }  // tanh

  void forward(Index part) const {
    for (Index n = part; n < 2 * shares; n += parts) Lane{*this, n / 2, n % 2}.forward();
  }
  void backward(Index part) const {
    for (Index n = part; n < 2 * shares; n += parts) Lane{*this, n / 2, n % 2}.backward();
  }

  struct Lane {
    const Lstm& k;
    const Index share, reverse;
    const Index first = k.batch * share / k.shares, rows = k.batch * (share + 1) / k.shares - first;
    const Index width = k.width, wide = 4 * width, *lengths = k.lengths + first;
    const Index steps = rows ? *std::max_element(lengths, lengths + rows) : 0;
    const float* weight = k.weight + reverse * wide * width;

    // Where a row's step lies in the tensors of tokens, and in those kept for the gradient.
    Index place(Index row, Index step) const {
      return ((first + row) * k.tokens + (reverse ? lengths[row] - 1 - step : step)) * 2 + reverse;
    }
    Index kept(Index row, Index step) const {
      return (reverse * k.tokens + step) * k.batch + first + row;
    }

    void clear_padding(T* tensor, Index size) const {
      for (Index row = 0; row < rows; row++)
        for (Index n = lengths[row]; n < k.tokens; n++)
          clear(tensor + (((first + row) * k.tokens + n) * 2 + reverse) * size, size);
    }

    void forward() const {
      const Scratch cell(rows, width), biases(4, width), recurrent(rows, wide), shown(2, width);
      const Factor<T, ALONG> before(rows, width);
      const Panels<T> weights(width, wide);
      weights.set_transposed(weight, width);
      for (Index g = 0; g < 4; g++) read(biases[g], k.bias + reverse * wide + g * width, width);
      for (Index step = 0; step < steps; step++) {
        Lookahead ahead;  // a write waits for its cache line too
        ahead.add(k.gates, kept(0, step), kept(rows, step), wide);
        ahead.add(k.cells, kept(0, step), kept(rows, step), width);
        weights.multiply(recurrent, before.plain(), rows, ahead);
        for (Index row = 0; row < rows; row++) {
          if (step >= lengths[row]) continue;
          if (k.gates) advance<true>(row, step, recurrent.floats(row), biases, cell[row], shown[0]);
          else advance<false>(row, step, recurrent.floats(row), biases, cell[row], shown[0]);
          write(k.out + place(row, step) * width, shown[0], width);
          before.set(row, shown.floats(0), width);
        }
      }
      clear_padding(k.out, width);
    }

    template <bool keeps>
    void advance(Index row, Index step, const float* recurrent, Rows biases, Floats* cell,
                 Floats* hidden) const {
      const Index w = width, at = keeps ? kept(row, step) : 0, next = place(row, step + 1);
      const T *given = k.inputs + place(row, step) * wide, *wanted = k.inputs + next * wide;
      T* gates = k.gates + at * wide;
      float* cells = k.cells + at * w;
      prefetch(k.out + next * w, w);
      for_each_vector(w, [&](Index v, Index n, Index count) {
        prefetch(wanted + 4 * n, 4 * LANES);
        Floats z[4];
#pragma GCC unroll 4
        for (int g = 0; g < 4; g++) {
          z[g] = load(given + g * w + n, count) + load(recurrent + g * w + n, LANES) + biases[g][v];
          z[g] = g == 2 ? squash(z[g]) : open(z[g]);
          if (keeps) store(gates + g * w + n, z[g], count);
        }
        cell[v] = z[1] * cell[v] + z[0] * z[2];
        hidden[v] = z[3];
        if (keeps) store(cells + n, cell[v], count);
      });
      for (Index v = 0; v < vectors_for(w); v++) hidden[v] *= squash(cell[v]);
    }

    void backward() const {
      const Scratch d_hidden(rows, width), d_cell(rows, width), bias_sum(4, width);
      const Scratch weight_sum(width, wide), upright(wide, width);
      const Factor<T, ALONG> d_gates(rows, wide);
      const Factor<T, DOWN> held_outs(TURN, width), held_gates(TURN, wide);
      const Panels<T> weights(wide, width);
      Index held = 0;
      auto add_held = [&] {
        Lookahead nothing;
        multiply_add<T>(weight_sum, held_outs.transposed(), held_gates.down(), width, held, wide,
                        nothing);
        held = 0;
      };
      weights.set(weight, width);

      for (Index step = steps - 1; step >= 0; step--) {
        for (Index row = 0; row < rows; row++)
          if (step < lengths[row]) retreat(row, step, d_hidden[row], d_cell[row], bias_sum);
        if (!step) break;
        for (Index row = 0; row < rows; row++) {
          if (step >= lengths[row]) continue;
          const T* d_gate = k.inputs + place(row, step) * wide;
          prefetch(k.d_out + place(row, step - 1) * width, width);
          prefetch(k.out + place(row, step - 2) * width, width);
          d_gates.set(row, d_gate, wide);
          held_gates.set(held, d_gate, wide);
          held_outs.set(held, k.out + place(row, step - 1) * width, width);
          if (++held == TURN) add_held();
        }
        Lookahead ahead;
        ahead.add(k.gates, kept(0, step - 1), kept(rows, step - 1), wide);
        if (step > 1) ahead.add(k.cells, kept(0, step - 2), kept(rows, step - 2), width);
        weights.multiply(d_hidden, d_gates.plain(), rows, ahead);
      }
      add_held();
      transpose(upright, weight_sum, width, wide);
      const Index at = (share * 2 + reverse) * wide;
      for (Index n = 0; n < wide; n++) write(k.d_weight + (at + n) * width, upright[n], width);
      for (Index g = 0; g < 4; g++) write(k.d_bias + at + g * width, bias_sum[g], width);
      clear_padding(k.inputs, wide);
    }

    void retreat(Index row, Index step, const Floats* d_hidden, Floats* d_cell,
                 Rows bias_sum) const {
      const Index w = width, at = place(row, step);
      const T *gates = k.gates + kept(row, step) * wide, *above = k.d_out + at * w;
      const T* wanted = k.inputs + place(row, step - 1) * wide;
      const float *cell = k.cells + kept(row, step) * w, *before = cell - k.batch * w;
      T* d_gates = k.inputs + at * wide;
      for_each_vector(w, [&](Index v, Index n, Index count) {
        prefetch(wanted + 4 * n, 4 * LANES);
        auto gate = [&](Index g) { return load(gates + g * w + n, count); };
        const Floats in = gate(0), forget = gate(1), candidate = gate(2), shown = gate(3);
        const Floats squashed = squash(load(cell + n, count));
        const Floats d_h = d_hidden[v] + load(above + n, count);
        const Floats d = d_cell[v] + d_h * shown * (1 - squashed * squashed);
        const Floats d_z[4] = {
            d * candidate * in * (1 - in),
            step ? d * load(before + n, count) * forget * (1 - forget) : Floats{},
            d * in * (1 - candidate * candidate),
            d_h * squashed * shown * (1 - shown),
        };
        d_cell[v] = d * forget;
#pragma GCC unroll 4
        for (int g = 0; g < 4; g++) {
          bias_sum[g][v] += d_z[g];
          store(d_gates + g * w + n, d_z[g], count);
        }
      });
    }
  };
};

EXPORT(Lstm)
