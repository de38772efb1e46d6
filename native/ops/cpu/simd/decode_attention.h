#pragma once

#include <limits>

#include "ops/cpu/simd/vector.h"

// NOLINTBEGIN(modernize-avoid-c-arrays)
namespace gelato::ops::cpu {

// Attention for a few queries that see every key, as in decoding. They would leave most of a panel's lanes empty, so
// here the lanes run along the head, and keys and values are read where they lie.
template <typename Tile>
class DecodeAttention {
 public:
  static bool suits(const AttentionBlock& block) {
    return block.query_count <= kMostQueries && block.head_size % kSpan == 0 && block.first_visible >= block.key_count;
  }

  template <typename T>
  static void run(const AttentionBlock& block, void* memory) {
    auto* const queries = static_cast<Query*>(memory);
    const int64_t count = Tile::round_up(block.query_count, 2);
    const int64_t size = block.head_size;
    const auto place = [&](const Rows& rows, int64_t query, int64_t width) {
      const int64_t index = block.first_query + Tile::min(query, block.query_count - 1);
      return (index / block.group * rows.stride) + (index % block.group * width);
    };
    for (int64_t i = 0; i < count; ++i) {
      queries[i] = Query{};
      queries[i].highest = kHidden;
      const T* const head = static_cast<const T*>(block.queries.data) + place(block.queries, i, size);
      for (int64_t at = 0; at < size; at += kLanes) Tile::store(queries[i].head + at, vector_of(head, at / kLanes));
    }
    const float scale = kLog2E / __builtin_sqrtf(static_cast<float>(size));
    for (int64_t first = 0; first < block.key_count; first += kKeys) {
      const Keys<T> keys{.keys = static_cast<const T*>(block.keys.data) + (first * block.keys.stride),
                         .values = static_cast<const T*>(block.values.data) + (first * block.values.stride),
                         .count = Tile::min(kKeys, block.key_count - first)};
      score(block, keys, queries, count, scale);
      for (int64_t i = 0; i < count; ++i) weigh(queries[i], keys.count, size);
      for (int64_t pair = 0; pair < count / 2; ++pair) add_values(block, keys, queries, pair, count / 2);
    }
    for (int64_t i = 0; i < block.query_count; ++i) {
      Query& query = queries[i];
      const float total = Tile::total_of(query.total);
      for (int64_t j = 0; j < size; ++j) query.head[j] = query.sums[place_of<T>(j)] / total;
      Tile::copy(static_cast<T*>(block.output.data) + place(block.output, i, size), query.head, size);
      static_cast<float*>(block.log_sum_exp.data)[place(block.log_sum_exp, i, 1)] =
          (query.highest / kLog2E) + __builtin_logf(total);
    }
  }

 private:
  using Floats = Tile::Floats;
  static constexpr int64_t kLanes = Tile::kLanes;
  static constexpr int64_t kMostQueries = 8;
  static constexpr int64_t kKeys = 16;  // few, so that fetching the next ones overlaps with the arithmetic
  static constexpr int64_t kSpan = 4 * kLanes;
  static constexpr float kHidden = -std::numeric_limits<float>::infinity();

  struct Query {
    float head[kMostHeadSize];
    float sums[kMostHeadSize];
    float scores[kKeys];  // as powers of two, and then the weights
    Floats total;
    float highest;
  };

  template <typename T>
  struct Keys {
    const T* keys;
    const T* values;
    int64_t count;
  };

  // Bfloat16 widens fastest as the even values of two vectors' worth and then the odd ones. A query's head and sums
  // keep that order.
  static Floats vector_of(const float* head, int64_t index) { return Tile::load(head + (index * kLanes)); }
  static Floats vector_of(const Bfloat16* head, int64_t index) {
    const auto pairs = Tile::template read<typename Tile::Bits>(head + (index / 2 * 2 * kLanes));
    return index % 2 == 0 ? Tile::first_of(pairs) : Tile::second_of(pairs);
  }
  template <typename T>
  static int64_t place_of(int64_t dimension) {
    if constexpr (kPerLane<T> == 1) return dimension;
    const int64_t within = dimension % (2 * kLanes);
    return dimension - within + (within % 2 * kLanes) + (within / 2);
  }

  // Two queries meet four keys at a time, whose sums across lanes then share their instructions. Their values
  // are fetched meanwhile, and the next keys while the values are added, so that the memory is never idle.
  template <typename T>
  static void score(const AttentionBlock& block, const Keys<T>& keys, Query* queries, int64_t count, float scale) {
    for (int64_t first = 0; first < keys.count; first += 4) {
      const T* rows[4];
#pragma GCC unroll 4
      for (int64_t i = 0; i < 4; ++i) rows[i] = keys.keys + (Tile::min(first + i, keys.count - 1) * block.keys.stride);
      for (Query* pair = queries; pair != queries + count; pair += 2) {
        for (int64_t i = (pair - queries) / 2; i < 4; i += count / 2) {
          Tile::prefetch(keys.values + ((first + i) * block.values.stride), block.head_size);
        }
        Floats sums[2][4] = {};
        for (int64_t at = 0; at < block.head_size; at += 2 * kLanes) {
#pragma GCC unroll 16
          for (int64_t i = 0; i < 16; ++i) {
            const int64_t half = i / 8;
            const int64_t key = i / 2 % 4;
            sums[i % 2][key] = Tile::multiply_add(sums[i % 2][key], vector_of(rows[key] + at, half),
                                                  vector_of(pair[i % 2].head + at, half));
          }
        }
#pragma GCC unroll 2
        for (int i = 0; i < 2; ++i) {
          Tile::write(pair[i].scores + first, Tile::totals_of(sums[i][0], sums[i][1], sums[i][2], sums[i][3]) * scale);
        }
      }
    }
  }

  static void weigh(Query& query, int64_t keys, int64_t size) {
    float highest = query.highest;
    for (int64_t key = 0; key < keys; ++key) highest = query.scores[key] > highest ? query.scores[key] : highest;
    for (int64_t key = keys; key < kKeys; ++key) query.scores[key] = kHidden;
    if (highest > query.highest) {
      const Floats shrink = Tile::exp2(Tile::splat(query.highest - highest));
      for (int64_t at = 0; at < size; at += kLanes) Tile::store(query.sums + at, Tile::load(query.sums + at) * shrink);
      query.total *= shrink;
      query.highest = highest;
    }
    for (int64_t key = 0; key < kKeys; key += kLanes) {
      const Floats weights = Tile::exp2(Tile::load(query.scores + key) - highest);
      Tile::store(query.scores + key, weights);
      query.total += weights;
    }
  }

  template <typename T>
  static void add_values(const AttentionBlock& block, const Keys<T>& keys, Query* queries, int64_t index,
                         int64_t pairs) {
    Query* const pair = queries + (2 * index);
    const int64_t spans = block.head_size / kSpan;
    for (int64_t at = 0; at < block.head_size; at += kSpan) {
      for (int64_t key = (index * spans) + (at / kSpan); key < kKeys; key += pairs * spans) {
        Tile::prefetch(keys.keys + ((key + kKeys) * block.keys.stride), block.head_size);
      }
      Floats sums[8];
#pragma GCC unroll 8
      for (int64_t i = 0; i < 8; ++i) sums[i] = Tile::load(pair[i / 4].sums + at + (i % 4 * kLanes));
      for (int64_t key = 0; key < keys.count; ++key) {
        const T* const row = keys.values + (key * block.values.stride) + at;
#pragma GCC unroll 8
        for (int64_t i = 0; i < 8; ++i) {
          sums[i] = Tile::multiply_add(sums[i], vector_of(row, i % 4), Tile::splat(pair[i / 4].scores[key]));
        }
      }
#pragma GCC unroll 8
      for (int64_t i = 0; i < 8; ++i) Tile::store(pair[i / 4].sums + at + (i % 4 * kLanes), sums[i]);
    }
  }
};

}  // namespace gelato::ops::cpu
// NOLINTEND(modernize-avoid-c-arrays)
