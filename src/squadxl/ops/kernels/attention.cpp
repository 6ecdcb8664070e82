// Attention for one head of one row at a time: its scores never leave the cache, and padding is
// skipped.
#include <deque>

#include "factor.h"
#include "relations.h"

template <class T>
struct Attention {
  Index parts, rows, first_rows, columns, reach, heads, head_width, max_distance, causal;
  Index tokens, prefix_width;
  const Row* layout;
  const Index* matches;   // [batch, tokens, prefix_width]
  const T* own;           // [rows, columns, (query, key, value), heads, head_width]
  const T* memory;        // [rows - first_rows, reach, (key, value), heads, head_width]
  const float* bias;      // [heads, head_width], added to each query
  const float* vectors;   // [heads, relations, head_width]
  const float* fixed;     // [heads, relations]
  T* weights;             // [rows, heads, columns, reach + columns]; null if no gradient is needed
  T* out;                 // [rows, columns, heads, head_width]; backward, its gradient
  T *d_own, *d_memory;
  float *d_bias, *d_vectors, *d_fixed;  // one for each part

  Index width() const { return heads * head_width; }
  Index relations() const { return 2 * max_distance + 1 + 2 * MATCH_LEVELS; }
  Index own_at(Index row, Index column, Index head) const {
    return (row * columns + column) * 3 * width() + head * head_width;
  }
  T* out_at(Index row, Index column, Index head) const {
    return out + (row * columns + column) * width() + head * head_width;
  }
  T* weights_at(Index row, Index column, Index head) const {
    return weights + ((row * heads + head) * columns + column) * (reach + columns);
  }

  // Where a key lies; its value follows one width later.
  template <class U>
  U* key_at(U* in_own, U* in_memory, Index row, Index key, Index head) const {
    const Row& r = layout[row];
    if (key < r.lead) return in_own + own_at(row, key, head) + width();
    Index back = r.lead + r.remembered - key;
    if (back <= 0) return in_own + own_at(row, key - r.remembered, head) + width();
    return in_memory + ((row - first_rows + 1) * reach - back) * 2 * width() + head * head_width;
  }

  Relations relations_of(const Row& r, Index query) const {
    return {r, query, max_distance, matches + r.example * tokens * prefix_width, prefix_width};
  }

  template <class Queries, class Keys, class Values>
  void read_row(Index row, Index head, const Queries& query, const Keys& key, const Values& value,
                const Scratch& spare) const {
    const Index d = head_width;
    const Row r = layout[row];
    for (Index i = 0; i < r.queries(); i++) {
      const T* from = own + own_at(row, i, head);
      Floats* to = spare[0];
      for (Index n = 0; n < d; n += LANES)
        *to++ = load(from + n, d - n) + load(bias + head * d + n, d - n);
      query.set(i, spare.floats(0), d);
    }
    for (Index j = 0; j < r.keys(); j++) {
      const T* from = key_at(own, memory, row, j, head);
      key.set(j, from, d);
      value.set(j, from + width(), d);
    }
  }

  Lookahead look_at(Index row) const {
    Lookahead ahead;
    if (row >= rows) return ahead;
    ahead.add(d_own, row, row + 1, columns * 3 * width());
    ahead.add(weights, row, row + 1, heads * columns * (reach + columns));
    ahead.add(out, row, row + 1, columns * width());
    ahead.add(own, row, row + 1, columns * 3 * width());
    return ahead;
  }

  const float* vectors_of(Index head) const { return vectors + head * relations() * head_width; }

  void softmax(const Row& r, Index query, Floats* scores) const {
    const Index count = vectors_for(r.keys());
    auto hide = [&](Index begin, Index end) {
      for (Index n = begin / LANES; n * LANES < end; n++) {
        Words place = (Words)(lane_numbers() + int(n * LANES - begin));
        scores[n] = place < uint32_t(end - begin) ? Floats{} - INFINITY : scores[n];
      }
    };
    hide(causal ? std::max(query + 1, r.lead) + r.remembered : r.keys(), count * LANES);
    if (causal && query < r.lead) hide(query + 1, r.lead);

    Floats most = scores[0], sum = {};
    for (Index n = 1; n < count; n++) most = larger(most, scores[n]);
    float top = fold(most, larger);
    for (Index n = 0; n < count; n++) sum += scores[n] = exponential(scores[n] - top);
    float scale = 1 / total(sum);
    for (Index n = 0; n < count; n++) scores[n] *= scale;
  }

  void forward(Index part) const {
    const Index d = head_width, most_keys = reach + columns, entries = relations();
    const Factor<T, ALONG> query(columns, d), key(most_keys, d), weight(columns, most_keys);
    const Factor<T, DOWN> value(most_keys, d);
    const Scratch key_t(d, most_keys), table(columns, entries), scores(columns, most_keys);
    const Scratch result(columns, d), fixed_scores(heads, entries);
    std::deque<Panels<T>> vector_t;
    for (Index head = 0; head < heads; head++) {
      vector_t.emplace_back(d, entries).set_transposed(vectors_of(head), d);
      read(fixed_scores[head], fixed + head * entries, entries);
    }
    for (Index row = part; row < rows; row += parts) {
      const Row r = layout[row];
      const Index queries = r.queries(), keys = r.keys();
      Lookahead ahead = look_at(row + parts);
      for (Index head = 0; head < heads; head++) {
        read_row(row, head, query, key, value, result);
        key.transpose_into(key_t, keys, d);
        vector_t[head].multiply(table, query.plain(), queries, ahead);
        for (Index i = 0; i < queries; i++) add_row(table.from(i, 0), fixed_scores[head]);
        multiply<T>(scores, query.plain(), key_t, queries, d, keys, ahead);
        for (Index i = 0; i < queries; i++)
          relations_of(r, i).add_to_scores(scores.floats(i), table.floats(i));
        for (Index i = 0; i < queries; i++) {
          softmax(r, i, scores[i]);
          weight.set(i, scores.floats(i), keys);
          if (weights) write(weights_at(row, i, head), scores[i], keys);
        }
        multiply<T>(result, weight.plain(), value.down(), queries, keys, d, ahead);
        for (Index i = 0; i < queries; i++) write(out_at(row, i, head), result[i], d);
        for (Index i = queries; i < columns; i++) clear(out_at(row, i, head), d);
      }
    }
  }

  void backward(Index part) const {
    const Index d = head_width, most_keys = reach + columns, entries = relations();
    const Factor<T, DOWN> query(columns, d), key(most_keys, d), weight(columns, most_keys);
    const Factor<T, ALONG> value(most_keys, d);
    const Factor<T, EITHER> d_out(columns, d), d_score(columns, most_keys);
    const Factor<T, EITHER> d_entry(columns, entries);
    const Scratch value_t(d, most_keys), d_scores(columns, most_keys), d_table(columns, entries);
    const Scratch d_query(columns, d), d_key(most_keys, d), d_value(most_keys, d);
    const Scratch vector_sums(heads * entries, d), bias_sums(heads, d), fixed_sums(heads, entries);
    std::deque<Factor<T, DOWN>> vector;
    for (Index head = 0; head < heads; head++) {
      vector.emplace_back(entries, d);
      for (Index n = 0; n < entries; n++) vector[head].set(n, vectors_of(head) + n * d, d);
    }
    for (Index row = part; row < rows; row += parts) {
      const Row r = layout[row];
      const Index queries = r.queries(), keys = r.keys();
      Lookahead ahead = look_at(row + parts);
      for (Index head = 0; head < heads; head++) {
        read_row(row, head, query, key, value, d_query);
        value.transpose_into(value_t, keys, d);
        for (Index i = 0; i < queries; i++) {
          d_out.set(i, out_at(row, i, head), d);
          weight.set(i, weights_at(row, i, head), keys);
        }
        multiply<T>(d_value, weight.transposed(), d_out.down(), keys, queries, d, ahead);
        multiply<T>(d_scores, d_out.plain(), value_t, queries, d, keys, ahead);
        for (Index i = 0; i < queries; i++)
          back_through_softmax(weights_at(row, i, head), d_scores[i], keys);
        for (Index i = 0; i < queries; i++)
          relations_of(r, i).add_up_gradients(d_scores.floats(i), d_table.floats(i));
        for (Index i = 0; i < queries; i++) {
          add_row(fixed_sums.from(head, 0), d_table[i]);
          d_score.set(i, d_scores.floats(i), keys);
          d_entry.set(i, d_table.floats(i), entries);
        }
        const Rows d_vector = vector_sums.from(head * entries, 0);
        multiply<T>(d_query, d_score.plain(), key.down(), queries, keys, d, ahead);
        multiply_add<T>(d_query, d_entry.plain(), vector[head].down(), queries, entries, d, ahead);
        multiply<T>(d_key, d_score.transposed(), query.down(), keys, queries, d, ahead);
        multiply_add<T>(d_vector, d_entry.transposed(), query.down(), entries, queries, d, ahead);
        for (Index i = 0; i < queries; i++) add_row(bias_sums.from(head, 0), d_query[i]);
        write_gradients(row, head, d_query, d_key, d_value);
      }
    }
    for (Index head = 0, mine = part * heads; head < heads; head++, mine++) {
      write(d_bias + mine * d, bias_sums[head], d);
      write(d_fixed + mine * entries, fixed_sums[head], entries);
      for (Index n = 0; n < entries; n++)
        write(d_vectors + (mine * entries + n) * d, vector_sums[head * entries + n], d);
    }
  }

  void write_gradients(Index row, Index head, Rows d_query, Rows d_key, Rows d_value) const {
    const Index d = head_width, queries = layout[row].queries(), keys = layout[row].keys();
    for (Index i = 0; i < queries; i++) write(d_own + own_at(row, i, head), d_query[i], d);
    for (Index j = 0; j < keys; j++) {
      T* to = key_at(d_own, d_memory, row, j, head);
      write(to, d_key[j], d);
      write(to + width(), d_value[j], d);
    }
    for (Index i = queries; i < columns; i++)
      for (Index n = 0; n < 3; n++) clear(d_own + own_at(row, i, head) + n * width(), d);
  }

  static void back_through_softmax(const T* weight, Floats* gradient, Index keys) {
    Floats sum = {};
    for (Index n = 0; n < keys; n += LANES) sum += load(weight + n, keys - n) * gradient[n / LANES];
    const float mean = total(sum);
    for (Index n = 0; n < keys; n += LANES, gradient++)
      *gradient = load(weight + n, keys - n) * (*gradient - mean);
  }

  static void add_row(Rows sum, const Floats* row) {
    for (Index n = 0; n < sum.vectors; n++) sum[0][n] += row[n];
  }
};

EXPORT(Attention)
