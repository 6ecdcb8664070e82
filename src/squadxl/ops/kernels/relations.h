// How one query's keys stand to it, as in ops/relations.py, without a number for each pair.
// Keys are ordered [prefix; memory; text]. The table holds the distances first, from the largest
// down, so that neighbouring keys read neighbouring entries; then come the match levels each way.
#pragma once

#include "numbers.h"

constexpr Index MATCH_LEVELS = 3;  // as in ops/relations.py

struct Row {
  Index example, start, lead, remembered, size;

  Index queries() const { return lead + size; }
  Index keys() const { return lead + remembered + size; }
};

class Relations {
  Index last;                // the table's entry for the farthest key ahead
  Index shift;               // from a key on the query's side to its entry, before clamping
  Index begin, end;          // the keys on the query's side
  Index other, others;       // the first key on the other side, and their count
  const Index* levels;       // of those keys
  Index level_step, crossing;

 public:
  // `matches` is the example's [tokens, prefix_width].
  Relations(const Row& row, Index query, Index max_distance, const Index* matches,
            Index prefix_width)
      : last(2 * max_distance), levels(matches + (row.start - row.remembered) * prefix_width) {
    if (query < row.lead) {
      shift = max_distance - query, begin = 0, end = other = row.lead;
      others = row.keys() - row.lead, levels += query, level_step = prefix_width;
      crossing = last + 1 + MATCH_LEVELS;
    } else {
      shift = max_distance - query - row.remembered, begin = others = row.lead, end = row.keys();
      other = 0, levels += (query - row.lead + row.remembered) * prefix_width, level_step = 1;
      crossing = last + 1;
    }
  }

  void add_to_scores(float* scores, const float* table) const {
    const Floats behind = Floats{} + table[0], ahead = Floats{} + table[last];
    for (Index at = begin / LANES * LANES; at < end; at += LANES) {
      Ints key = lane_numbers() + int(at), entry = key + int(shift);
      Floats near = load(table + std::clamp(at + shift, -LANES, last), LANES);
      Floats term = entry < 0 ? behind : entry > int(last) ? ahead : near;
      *reinterpret_cast<Floats*>(scores + at) += on_this_side(key, term);
    }
    for (Index n = 0; n < others; n++)
      scores[other + n] += table[crossing + levels[n * level_step]];
  }

  void add_up_gradients(const float* scores, float* table) const {
    Floats behind = {}, ahead = {};
    for (Index at = begin / LANES * LANES; at < end; at += LANES) {
      Ints key = lane_numbers() + int(at), entry = key + int(shift);
      Floats score = on_this_side(key, load(scores + at, LANES));
      behind += entry <= 0 ? score : Floats{};
      ahead += entry >= int(last) ? score : Floats{};
    }
    for (Index at = 0; at < last; at += LANES) {
      Floats score = load(scores + std::clamp(at - shift, -LANES, end), LANES);
      store(table + at, on_this_side(lane_numbers() + int(at - shift), score), LANES);
    }
    table[0] = total(behind), table[last] = total(ahead);
    for (Index level = 0; level < 2 * MATCH_LEVELS; level++) table[last + 1 + level] = 0;
    float unmatched = 0;  // nearly all are, and a sum in a register is faster than one in memory
    for (Index n = 0; n < others; n++)
      if (Index level = levels[n * level_step]) table[crossing + level] += scores[other + n];
      else unmatched += scores[other + n];
    table[crossing] = unmatched;
  }

 private:
  Floats on_this_side(Ints key, Floats values) const {
    return (Words)(key - int(begin)) < uint32_t(end - begin) ? values : Floats{};
  }
};
