// A two-way LSTM, given the inputs' share of each gate. A lane is one direction of some rows, and
// one thread takes it through all its steps. A row stops at its length, and is zero after it.
#include "factor.h"

inline Floats squash(Floats x) { return 2 * sigmoid(2 * x) - 1; }  // tanh

template <class T>
struct Lstm {
  Index parts, shares, batch, tokens, width;  // the rows are cut into `shares`
  const Index* lengths;
  const float* weight;  // [(ahead, reverse), (input, forget, candidate, output), width, width]
  const float* bias;    // [2, 4, width]
  T* inputs;            // [batch, tokens, 2, 4, width]; backward, their gradient
  T* out;               // [batch, tokens, 2, width]
  T* gates;             // [batch, tokens, 2, 4, width]; null if no gradient is needed
  float* cells;         // [batch, tokens, 2, width]; likewise
  const T* d_out;
  float *d_weight, *d_bias;  // one for each share

  static constexpr Index TURN = 192;  // tokens that are added to the weight's gradient at once

  void forward(Index part) const {
    for (Index n = part; n < 2 * shares; n += parts) forward_lane(n / 2, n % 2);
  }
  void backward(Index part) const {
    for (Index n = part; n < 2 * shares; n += parts) backward_lane(n / 2, n % 2);
  }

  Index place(Index row, Index step, Index reverse) const {
    return (row * tokens + (reverse ? lengths[row] - 1 - step : step)) * 2 + reverse;
  }
  Index first_row(Index share) const { return batch * share / shares; }
  Index longest(Index share) const {
    Index most = 0;
    for (Index row = first_row(share); row < first_row(share + 1); row++)
      most = std::max(most, lengths[row]);
    return most;
  }
  void clear_padding(T* tensor, Index row, Index reverse, Index size) const {
    for (Index n = lengths[row]; n < tokens; n++)
      clear(tensor + ((row * tokens + n) * 2 + reverse) * size, size);
  }

  void read_weights(Rows to, Index reverse) const {  // each gate starts at a whole vector
    const float* from = weight + reverse * 4 * width * width;
    for (Index n = 0; n < 4 * width; n++)
      read(to[n / width * to.vectors * LANES + n % width], from + n * width, width);
  }

  void forward_lane(Index share, Index reverse) const {
    const Index first = first_row(share), rows = first_row(share + 1) - first;
    Scratch hidden(1, width), cell(rows, width), biases(4, width), gate(4, width);
    const Index padded = hidden.vectors * LANES, count = hidden.vectors;
    Scratch weights(4 * padded, width), recurrent(rows, 4 * padded);
    const Factor<T, ALONG> before(rows, width);
    const Panels<T> weight_t(width, 4 * padded);
    read_weights(weights, reverse);
    weight_t.set_transposed(weights.floats(0), padded);
    for (Index g = 0; g < 4; g++) read(biases[g], bias + (reverse * 4 + g) * width, width);
    for (Index step = 0, steps = longest(share); step < steps; step++) {
      weight_t.multiply(recurrent, before.plain(), rows);
      for (Index row = 0; row < rows; row++) {
        if (step >= lengths[first + row]) continue;
        const Index at = place(first + row, step, reverse);
        const Index next = place(first + row, step + 1, reverse);
        prefetch(inputs + next * 4 * width, 4 * width);
        prefetch(out + next * width, width);  // a write waits for its cache line too
        if (gates) prefetch(gates + next * 4 * width, 4 * width);
        if (gates) prefetch(cells + next * width, width);
        for (Index g = 0; g < 4; g++) read(gate[g], inputs + (at * 4 + g) * width, width);
        Floats *z = gate[0], *c = cell[row], *h = hidden[0];
        const Floats *b = biases[0], *r = recurrent[row];
        for (Index n = 0; n < 4 * count; n++) {
          Floats sum = z[n] + b[n] + r[n];
          z[n] = n >= 2 * count && n < 3 * count ? squash(sum) : sigmoid(sum);
        }
        for (Index n = 0; n < count; n++) {
          c[n] = z[count + n] * c[n] + z[n] * z[2 * count + n];
          h[n] = z[3 * count + n] * squash(c[n]);
        }
        write(out + at * width, h, width);
        before.set(row, hidden.floats(0), width);
        if (!gates) continue;
        write(cells + at * width, cell[row], width);
        for (Index g = 0; g < 4; g++) write(gates + (at * 4 + g) * width, gate[g], width);
      }
    }
    for (Index row = first; row < first + rows; row++) clear_padding(out, row, reverse, width);
  }

  void backward_lane(Index share, Index reverse) const {
    const Index first = first_row(share), rows = first_row(share + 1) - first;
    Scratch d_hidden(rows, width), d_cell(rows, width), gate(4, width), bias_sum(4, width);
    Scratch cell(1, width), cell_before(1, width), from_above(1, width);
    const Index padded = gate.vectors * LANES, count = gate.vectors;
    Scratch weights(4 * padded, width), d_gate(4, width);
    const Factor<T, ALONG> d_gates(rows, 4 * padded);
    const Panels<T> panels(3 * padded + width, width);
    const Factor<T, DOWN> held_outs(TURN, width), held_gates(TURN, 4 * padded);
    const Scratch weight_sum(width, 4 * padded);  // transposed
    Index held = 0;
    auto add_held = [&] {
      Lookahead nothing;
      multiply_add<T>(weight_sum, held_outs.transposed(), held_gates.down(), width, held,
                      3 * padded + width, nothing);
      held = 0;
    };
    read_weights(weights, reverse);
    panels.set(weights.floats(0), padded);

    for (Index step = longest(share) - 1; step >= 0; step--) {
      for (Index row = 0; row < rows; row++) {
        if (step >= lengths[first + row]) continue;
        const Index at = place(first + row, step, reverse);
        const Index before = place(first + row, step - 1, reverse);
        prefetch(gates + before * 4 * width, 4 * width);
        prefetch(inputs + before * 4 * width, 4 * width);
        prefetch(d_out + before * width, width);
        prefetch(cells + place(first + row, step - 2, reverse) * width, width);
        prefetch(out + place(first + row, step - 2, reverse) * width, width);
        for (Index g = 0; g < 4; g++) read(gate[g], gates + (at * 4 + g) * width, width);
        read(from_above[0], d_out + at * width, width);
        read(cell[0], cells + at * width, width);
        if (step) read(cell_before[0], cells + before * width, width);
        else clear(cell_before[0], count);
        Floats *z = gate[0], *d_z = d_gate[0], *d_c = d_cell[row];
        for (Index n = 0; n < count; n++) {
          Floats in = z[n], forget = z[count + n], candidate = z[2 * count + n];
          Floats shown = z[3 * count + n], squashed = squash(cell[0][n]);
          Floats d_h = d_hidden[row][n] + from_above[0][n];
          Floats d = d_c[n] + d_h * shown * (1 - squashed * squashed);
          d_z[n] = d * candidate * in * (1 - in);
          d_z[count + n] = d * cell_before[0][n] * forget * (1 - forget);
          d_z[2 * count + n] = d * in * (1 - candidate * candidate);
          d_z[3 * count + n] = d_h * squashed * shown * (1 - shown);
          d_c[n] = d * forget;
        }
        for (Index n = 0; n < 4 * count; n++) bias_sum[0][n] += d_z[n];
        for (Index g = 0; g < 4; g++)
          write(inputs + (at * 4 + g) * width, d_z + g * count, width);
        d_gates.set(row, d_gate.floats(0), 3 * padded + width);
        if (!step) continue;
        held_outs.set(held, out + before * width, width);
        held_gates.set(held, d_gate.floats(0), 3 * padded + width);
        if (++held == TURN) add_held();
      }
      panels.multiply(d_hidden, d_gates.plain(), rows);
    }
    add_held();
    float* to = d_weight + (share * 2 + reverse) * 4 * width * width;
    for (Index g = 0; g < 4; g++)
      for (Index n = 0; n < width; n++)
        for (Index from = 0; from < width; from++) *to++ = weight_sum.floats(from)[g * padded + n];
    for (Index g = 0; g < 4; g++)
      write(d_bias + ((share * 2 + reverse) * 4 + g) * width, bias_sum[g], width);
    for (Index row = first; row < first + rows; row++)
      clear_padding(inputs, row, reverse, 4 * width);
  }
};

EXPORT(Lstm)
