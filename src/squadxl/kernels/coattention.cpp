// BiDAF's attention between a context and its question, an example at a time. Padding gets zeros.
// The question is short, so the products are small and take floats in either precision.
#include "product.h"

template <class T>
struct Coattention {
  Index parts, batch, slots, words, width, level_count;
  const Index *context_lengths, *question_lengths;
  const T *context, *question;  // [batch, slots, width] and [batch, words, width]
  const T *probes, *keys;       // likewise; their products are the scores
  const float* shifts;          // [batch, words], added to the scores
  const float* bonus;           // [level_count], added by each pair's level
  const Index* levels;          // [batch, slots, words]
  T* out;                       // [batch, slots, 4, width]; backward, its gradient
  T *d_context, *d_question, *d_probes, *d_keys;
  float *d_shifts, *d_bonus;  // d_bonus has a row for each example

  static Left plain(Rows matrix) { return {matrix.floats(0), matrix.vectors * LANES, 1}; }
  static Left flipped(Rows matrix) { return {matrix.floats(0), 1, matrix.vectors * LANES}; }
  static void times(Rows to, Left left, Rows right, Index rows, Index inner, Index columns,
                    bool adds = false) {
    Lookahead nothing;
    Product<float>{to, left, right, rows, inner, columns, nothing, adds}.compute();
  }

  // One example's forward pass. `values` holds the question beside what its words find in the
  // context, and `read_back` holds each slot's mix of both: a and b.
  struct Pass {
    const Coattention& k;
    const Index count = vectors_for(k.width), half = count * LANES;
    const Scratch context{k.slots, k.width}, probes{k.slots, k.width};
    const Scratch keys{k.words, k.width}, turned{2 * half, k.words};
    const Scratch to_question{k.slots, k.words}, to_context{k.slots, k.words};
    const Scratch values{k.words, 2 * half}, read_back{k.slots, 2 * half};
    Index slots = 0, words = 0;

    void run(Index row) {
      slots = k.context_lengths[row], words = k.question_lengths[row];
      for (Index i = 0, at = row * k.slots * k.width; i < slots; i++, at += k.width)
        read(context[i], k.context + at, k.width), read(probes[i], k.probes + at, k.width);
      for (Index j = 0, at = row * k.words * k.width; j < words; j++, at += k.width)
        read(values[j], k.question + at, k.width), read(keys[j], k.keys + at, k.width);
      score(row);
      for (Index n = 0; n < vectors_for(words); n++) softmax_down(n);
      for (Index i = 0; i < slots; i++) softmax_along(to_question[i]);
      times(values.from(0, half), flipped(to_context), context, words, slots, k.width);
      times(read_back, plain(to_question), values, slots, words, 2 * half);
    }

    void score(Index row) const {
      transpose(turned, keys, words, k.width);
      times(to_question, plain(probes), turned, slots, k.width, words);
      for (Index i = 0; i < slots; i++) {
        const Index* level = k.levels + (row * k.slots + i) * k.words;
        float* scores = to_question.floats(i);
        for (Index j = 0; j < words; j++)
          scores[j] += k.shifts[row * k.words + j] + k.bonus[level[j]];
      }
    }

    Floats real_or(Index n, Floats scores, float other) const {
      return lane_numbers() < int32_t(words - n * LANES) ? scores : Floats{} + other;
    }

    void softmax_down(Index n) const {
      Floats top = Floats{} - INFINITY, sum = {};
      for (Index i = 0; i < slots; i++) top = larger(top, to_question[i][n]);
      for (Index i = 0; i < slots; i++)
        sum += to_context[i][n] = exponential(to_question[i][n] - top);
      const Floats scale = 1 / sum;
      for (Index i = 0; i < slots; i++) to_context[i][n] = real_or(n, to_context[i][n] * scale, 0);
    }

    void softmax_along(Floats* scores) const {
      Floats tops = Floats{} - INFINITY, sums = {};
      for (Index n = 0; n < vectors_for(words); n++)
        tops = larger(tops, scores[n] = real_or(n, scores[n], -INFINITY));
      const float top = fold(tops, larger);
      for (Index n = 0; n < vectors_for(words); n++)
        sums += scores[n] = exponential(scores[n] - top);
      const float scale = 1 / total(sums);
      for (Index n = 0; n < vectors_for(words); n++) scores[n] *= scale;
    }
  };

  // An example's first `real` rows, and zeros up to `rows`.
  void write_rows(T* tensor, Index row, Rows from, Index real, Index rows) const {
    T* to = tensor + row * rows * width;
    for (Index i = 0; i < real; i++) write(to + i * width, from[i], width);
    clear(to + real * width, (rows - real) * width);
  }

  void forward(Index part) const {
    Pass pass{*this};
    for (Index row = part; row < batch; row += parts) {
      pass.run(row);
      T* to = out + row * slots * 4 * width;
      for (Index i = 0; i < pass.slots; i++, to += 4 * width) {
        const Floats *c = pass.context[i], *a = pass.read_back[i], *b = a + pass.count;
        for (Index n = 0; n < width; n += LANES, a++, b++, c++) {
          store(to + n, *c, width - n);
          store(to + width + n, *a, width - n);
          store(to + 2 * width + n, *c * *a, width - n);
          store(to + 3 * width + n, *c * *b, width - n);
        }
      }
      clear(to, (slots - pass.slots) * 4 * width);
    }
  }

  void backward(Index part) const {
    Pass pass{*this};
    const Scratch d_text(slots, width), d_values(words, 2 * pass.half);
    const Scratch d_scores(slots, words), d_to_context(slots, words);
    const Rows d_read_back = pass.read_back, d_found = d_values.from(0, pass.half);
    for (Index row = part; row < batch; row += parts) {
      pass.run(row);
      const Index real = pass.slots, asked = pass.words;
      back_through_products(row, pass, d_text);
      times(d_values, flipped(pass.to_question), d_read_back, asked, real, 2 * pass.half);
      times(d_text, plain(pass.to_context), d_found, real, asked, width, true);
      write_rows(d_context, row, d_text, real, slots);
      write_rows(d_question, row, d_values, asked, words);

      transpose(pass.turned, pass.values, asked, 2 * pass.half);
      times(d_scores, plain(d_read_back), pass.turned, real, 2 * pass.half, asked);
      transpose(pass.turned, d_found, asked, width);
      times(d_to_context, plain(pass.context), pass.turned, real, width, asked);
      back_through_softmaxes(pass, d_scores, d_to_context);

      times(d_text, plain(d_scores), pass.keys, real, asked, width);
      times(d_values, flipped(d_scores), pass.probes, asked, real, width);
      write_rows(d_probes, row, d_text, real, slots);
      write_rows(d_keys, row, d_values, asked, words);
      back_through_additions(row, pass, d_scores);
    }
  }

  // Turns `read_back` into its gradient.
  void back_through_products(Index row, const Pass& pass, Rows d_text) const {
    const T* from = out + row * slots * 4 * width;
    for (Index i = 0; i < pass.slots; i++, from += 4 * width) {
      Floats *c = pass.context[i], *a = pass.read_back[i], *b = a + pass.count, *d_c = d_text[i];
      for (Index n = 0; n < width; n += LANES, a++, b++, c++) {
        auto above = [&](Index piece) { return load(from + piece * width + n, width - n); };
        *d_c++ = above(0) + above(2) * *a + above(3) * *b;
        *a = above(1) + above(2) * *c;
        *b = above(3) * *c;
      }
    }
  }

  // `d_scores` comes in as the gradient of `to_question`.
  static void back_through_softmaxes(const Pass& pass, Rows d_scores, Rows d_to_context) {
    const Index vectors = vectors_for(pass.words);
    for (Index i = 0; i < pass.slots; i++) {
      Floats sums = {}, *p = pass.to_question[i], *d = d_scores[i];
      for (Index n = 0; n < vectors; n++) sums += p[n] * d[n];
      const float mean = total(sums);
      for (Index n = 0; n < vectors; n++) d[n] = p[n] * (d[n] - mean);
    }
    for (Index n = 0; n < vectors; n++) {
      Floats mean = {};
      for (Index i = 0; i < pass.slots; i++) mean += pass.to_context[i][n] * d_to_context[i][n];
      for (Index i = 0; i < pass.slots; i++)
        d_scores[i][n] += pass.to_context[i][n] * (d_to_context[i][n] - mean);
    }
  }

  void back_through_additions(Index row, const Pass& pass, Rows d_scores) const {
    float* d_shift = d_shifts + row * words;
    std::vector<float> by_word(pass.words * level_count);
    for (Index i = 0; i < pass.slots; i++) {
      const Index* level = levels + (row * slots + i) * words;
      for (Index j = 0; j < pass.words; j++)
        by_word[j * level_count + level[j]] += d_scores.floats(i)[j];
    }
    clear(d_shift, words), clear(d_bonus + row * level_count, level_count);
    for (Index j = 0; j < pass.words; j++)
      for (Index level = 0; level < level_count; level++) {
        d_shift[j] += by_word[j * level_count + level];
        d_bonus[row * level_count + level] += by_word[j * level_count + level];
      }
  }
};

EXPORT(Coattention)
