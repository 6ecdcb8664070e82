// Attention for one head of one row at a time: its scores never leave the cache, and padding is
// skipped.
#include "product.h"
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

  void read_row(Index row, Index head, const Scratch& query, const Scratch& key,
                const Scratch& value) const {
    const Index d = head_width;
    const Row r = layout[row];
    for (Index i = 0; i < r.queries(); i++) {
      const T* from = own + own_at(row, i, head);
      Floats* to = query[i];
      for (Index n = 0; n < d; n += LANES)
        *to++ = load(from + n, d - n) + load(bias + head * d + n, d - n);
    }
    for (Index j = 0; j < r.keys(); j++) {
      const T* from = key_at(own, memory, row, j, head);
      read(key[j], from, d);
      read(value[j], from + width(), d);
    }
  }

  __attribute__((always_inline)) void prefetch_own(Index row, Index column, Index head) const {
    for (Index n = 0; n < 3; n++)
      prefetch(own + own_at(row, column, head) + n * width(), head_width);
  }

  void read_vectors(const Scratch& to, Index head) const {
    for (Index n = 0; n < relations(); n++)
      read(to[n], vectors + (head * relations() + n) * head_width, head_width);
  }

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
    Scratch query(columns, d), key(most_keys, d), value(most_keys, d), key_t(d, most_keys);
    Scratch vector(entries, d), vector_t(d, entries), table(columns, entries);
    Scratch scores(columns, most_keys), &result = query;
    for (Index head = 0; head < heads; head++) {
      read_vectors(vector, head);
      transpose(vector_t, vector, entries);
      for (Index row = (part + head) % parts; row < rows; row += parts) {
        const Row r = layout[row];
        const Index queries = r.queries(), keys = r.keys();
        read_row(row, head, query, key, value);
        transpose(key_t, key, keys);
        for (Index i = 0; i < queries; i++) read(table[i], fixed + head * entries, entries);
        multiply_add(table, plain(query), vector_t, queries, d, entries);
        multiply(scores, plain(query), key_t, queries, d, keys);
        for (Index i = 0; i < queries; i++)
          relations_of(r, i).add_to_scores(scores.floats(i), table.floats(i));
        for (Index i = 0; i < queries; i++) {
          prefetch_own(row + parts, i, head);
          softmax(r, i, scores[i]);
          if (weights) write(weights_at(row, i, head), scores[i], keys);
        }
        multiply(result, plain(scores), value, queries, keys, d);
        for (Index i = 0; i < queries; i++) write(out_at(row, i, head), result[i], d);
        for (Index i = queries; i < columns; i++) clear(out_at(row, i, head), d);
      }
    }
  }

  void backward(Index part) const {
    const Index d = head_width, most_keys = reach + columns, entries = relations();
    Scratch query(columns, d), key(most_keys, d), value(most_keys, d), value_t(d, most_keys);
    Scratch weight(columns, most_keys), d_scores(columns, most_keys), d_table(columns, entries);
    Scratch vector(entries, d), d_out(columns, d);
    Scratch &d_query = d_out, &d_key = key, &d_value = value;  // each when its twin is spent
    for (Index head = 0; head < heads; head++) {
      Scratch d_vector(entries, d), bias_sum(1, d), fixed_sum(1, entries);
      read_vectors(vector, head);
      for (Index row = (part + head) % parts; row < rows; row += parts) {
        const Row r = layout[row];
        const Index queries = r.queries(), keys = r.keys(), count = vectors_for(keys);
        read_row(row, head, query, key, value);
        transpose(value_t, value, keys);
        for (Index i = 0; i < queries; i++) {
          read(d_out[i], out_at(row, i, head), d);
          read(weight[i], weights_at(row, i, head), keys);
        }
        multiply(d_value, transposed(weight), d_out, keys, queries, d);
        multiply(d_scores, plain(d_out), value_t, queries, d, keys);
        for (Index i = 0; i < queries; i++) {
          prefetch_own(row + parts, i, head);
          prefetch(out_at(row + parts, i, head), d);
          Floats *p = weight[i], *g = d_scores[i], sum = {};
          for (Index n = 0; n < count; n++) sum += p[n] * g[n];
          float mean = total(sum);
          for (Index n = 0; n < count; n++) g[n] = p[n] * (g[n] - mean);
        }
        for (Index i = 0; i < queries; i++) {
          prefetch(weights_at(row + parts, i, head), keys);
          relations_of(r, i).add_up_gradients(d_scores.floats(i), d_table.floats(i));
        }
        multiply(d_query, plain(d_scores), key, queries, keys, d);
        multiply_add(d_query, plain(d_table), vector, queries, entries, d);
        multiply(d_key, transposed(d_scores), query, keys, queries, d);
        multiply_add(d_vector, transposed(d_table), query, entries, queries, d);

        for (Index i = 0; i < queries; i++) {
          write(d_own + own_at(row, i, head), d_query[i], d);
          add_row(bias_sum, d_query[i]);
          add_row(fixed_sum, d_table[i]);
        }
        for (Index j = 0; j < keys; j++) {
          T* to = key_at(d_own, d_memory, row, j, head);
          write(to, d_key[j], d);
          write(to + width(), d_value[j], d);
        }
        for (Index i = queries; i < columns; i++)
          for (Index n = 0; n < 3; n++) clear(d_own + own_at(row, i, head) + n * width(), d);
      }
      const Index mine = part * heads + head;
      write(d_bias + mine * d, bias_sum[0], d);
      write(d_fixed + mine * entries, fixed_sum[0], entries);
      for (Index n = 0; n < entries; n++)
        write(d_vectors + (mine * entries + n) * d, d_vector[n], d);
    }
  }

  static void add_row(const Scratch& sum, const Floats* row) {
    for (Index n = 0; n < sum.vectors; n++) sum[0][n] += row[n];
  }
};

EXPORT(Attention)
