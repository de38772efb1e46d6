// The kernels around attention.
#pragma once

#include "ops/kernels/norms.h"

namespace gelato::kernels {

// Norm, rotation and the write to the cache. An item is a head of a row. A lane holds both halves of its pairs, and
// the norm's sum has read the whole head before any lane writes, so the target may be the source.
struct PlaceHeads {
  Index items;
  Index heads;
  Index head_size;
  const void* source;
  Index source_stride;  // between rows
  void* target;
  Index target_stride;
  NormWeight norm;  // its weight may be null, as may the last three
  Index pairs;      // that are turned
  const float* cos;
  const float* sin;
  const Index* slots;

  // A lane for each pack of half a head: 9 at a head size of 72. Only the norm's sum needs a power of two.
  [[nodiscard]] GELATO_DEVICE int lanes() const {
    const int packs = static_cast<int>(least(head_size / 2 / kPack, kWarp));
    if (norm.weight == nullptr) return packs;
    int power = 1;
    while (power < packs) power *= 2;
    return power;
  }

  template <typename T, typename Team>
  GELATO_DEVICE void run(Team team, Index item) const {
    const Index row = item / heads;
    const Index half = head_size / 2;
    const Index from = (row * source_stride) + (item % heads * head_size);
    const Index to = ((slots != nullptr ? slots[row] : row) * target_stride) + (item % heads * head_size);
    const float scale = norm.weight != nullptr ? inverse_rms<T>(team, source, from, head_size, norm.epsilon) : 1;
    for (Index at = team.start(); at < half; at += team.stride()) {
      // The two halves of the part that is turned, or else of the rest.
      const Index low_at = at < pairs ? at : pairs + at;
      const Index high_at = at < pairs ? pairs + at : half + at;
      Pack low = load<T>(source, from + low_at);
      Pack high = load<T>(source, from + high_at);
      if (norm.weight != nullptr) {
        low = normalised<T>(low, scale, norm, low_at);
        high = normalised<T>(high, scale, norm, high_at);
      }
      if (at < pairs) {
        const Pack cosines = load<float>(cos, (row * pairs) + at);
        const Pack sines = load<float>(sin, (row * pairs) + at);
        for (int i = 0; i < kPack; ++i) {
          const float turned = (low.at[i] * cosines.at[i]) - (high.at[i] * sines.at[i]);
          high.at[i] = (high.at[i] * cosines.at[i]) + (low.at[i] * sines.at[i]);
          low.at[i] = turned;
        }
      }
      store<T>(target, to + low_at, low);
      store<T>(target, to + high_at, high);
    }
  }
};

// An item is a head of a row.
struct MergeAttention {
  Index items;
  Index head_size;
  void* values;
  const void* other_values;
  const float* lead;  // the other's log-sum-exp, less that of `values`

  static GELATO_DEVICE int lanes() { return kWarp; }

  template <typename T, typename Team>
  GELATO_DEVICE void run(Team team, Index item) const {
    const float share = 1 / (1 + exponential(-lead[item]));
    for (Index at = team.start(); at < head_size; at += team.stride()) {
      Pack merged = load<T>(values, (item * head_size) + at);
      const Pack other = load<T>(other_values, (item * head_size) + at);
      for (int i = 0; i < kPack; ++i) merged.at[i] += share * (other.at[i] - merged.at[i]);
      store<T>(values, (item * head_size) + at, merged);
    }
  }
};

// How the queries of a batch lie when its keys are split: once for each part of the keys, and with the heads that share
// a key head as further rows. That is [parts, rows, group, key heads, head size].
struct SplitLayout {
  Index parts;
  Index rows;
  Index group;
  Index key_heads;
  Index head_size;

  // `head` counts through [rows, key heads, group].
  [[nodiscard]] GELATO_DEVICE Index row_of(Index part, Index head) const {
    return (((part * rows) + (head / (key_heads * group))) * group) + (head % group);
  }
  [[nodiscard]] GELATO_DEVICE Index key_head_of(Index head) const { return head / group % key_heads; }
  [[nodiscard]] GELATO_DEVICE Index start_of(Index part, Index head) const {
    return ((row_of(part, head) * key_heads) + key_head_of(head)) * head_size;
  }
};

// Makes each part of each segment's keys a segment of its own. It reads the lengths on the device, so that a CUDA graph
// can repeat it on other lengths. An item is a head of a row.
struct SplitKeys {
  static constexpr int kKeyTile = 64;  // a part is whole tiles of the attention kernel, so the last may be empty

  Index items;
  SplitLayout layout;
  Index segments;
  const void* queries;
  const int* query_starts;  // as in ops/segments.h
  const int* key_starts;
  const int* key_counts;
  void* split_queries;
  int* split_query_starts;
  int* split_key_starts;
  int* split_key_counts;

  static GELATO_DEVICE int lanes() { return kWarp; }

  template <typename T, typename Team>
  GELATO_DEVICE void run(Team team, Index head) const {
    for (Index at = team.start(); at < layout.head_size; at += team.stride()) {
      const Pack query = load<T>(queries, (head * layout.head_size) + at);
      for (Index part = 0; part < layout.parts; ++part)
        store<T>(split_queries, layout.start_of(part, head) + at, query);
    }
    // The tables have an entry more than there are segments, which comes out as the end of the last part.
    for (Index entry = (head * team.lanes) + team.lane; entry <= layout.parts * segments; entry += items * team.lanes) {
      const Index part = entry / segments;
      const Index segment = entry % segments;
      const Index keys = key_counts[segment];
      const Index each = divide_up(keys, layout.parts * kKeyTile) * kKeyTile;
      const Index skipped = least(part * each, keys);
      split_query_starts[entry] = static_cast<int>(((part * layout.rows) + query_starts[segment]) * layout.group);
      split_key_starts[entry] = static_cast<int>(key_starts[segment] + (skipped < keys ? skipped : 0));
      split_key_counts[entry] = static_cast<int>(least(each, keys - skipped));
    }
  }
};

// Joins the attention over each part of the keys, and undoes SplitLayout. An item is a head of a row.
struct JoinParts {
  Index items;
  SplitLayout layout;
  const void* part_values;
  const float* part_log_sum_exp;  // [key heads, rows of the layout]; infinite, of either sign, for a part with no keys
  void* values;
  float* log_sum_exp;

  static GELATO_DEVICE int lanes() { return kWarp; }

  template <typename T, typename Team>
  GELATO_DEVICE void run(Team team, Index head) const {
    const Index part_rows = layout.rows * layout.group;
    const float* logs =
        part_log_sum_exp + (layout.key_head_of(head) * layout.parts * part_rows) + layout.row_of(0, head);
    float most = logs[0];  // the first part is never empty
    for (Index part = 1; part < layout.parts; ++part) {
      if (!is_infinite(logs[part * part_rows]) && logs[part * part_rows] > most) most = logs[part * part_rows];
    }
    const Index first = layout.start_of(0, head);
    const Index part_values_apart = part_rows * layout.key_heads * layout.head_size;
    for (Index at = team.start(); at < layout.head_size; at += team.stride()) {
      Pack sum{};
      float total = 0;
      for (Index part = 0; part < layout.parts; ++part) {
        if (is_infinite(logs[part * part_rows])) continue;
        const float share = exponential(logs[part * part_rows] - most);
        const Pack attended = load<T>(part_values, first + (part * part_values_apart) + at);
        for (int i = 0; i < kPack; ++i) sum.at[i] += share * attended.at[i];
        total += share;
      }
      for (float& value : sum.at) value /= total;
      store<T>(values, (head * layout.head_size) + at, sum);
      if (at == 0) log_sum_exp[head] = most + logarithm(total);
    }
  }
};

}  // namespace gelato::kernels
