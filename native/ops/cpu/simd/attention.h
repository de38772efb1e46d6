#pragma once

#include <limits>

#include "ops/cpu/simd/tiles.h"

namespace gelato::ops::cpu {

// Flash attention, transposed: each lane of a vector is a query. The softmax then needs no sum across lanes, and the
// head size counts rows rather than vectors, so that 72 wastes nothing. A block of keys is packed once for all the
// queries, and a panel's scores never leave the first-level cache.
template <typename Tile>
class Attention {
 public:
  static void run(const AttentionBlock& block, void* memory) {
    [[maybe_unused]] const typename Tile::Session session;
    const Attention attention(block, *static_cast<Scratch*>(memory));
    for (int64_t first = 0; first < block.query_count; first += kWidth) attention.begin(first);
    const int64_t end = attention.visible_to(block.query_count - 1);
    for (int64_t first_key = 0; first_key < end; first_key += kKeys) {
      attention.pack_keys(first_key, Tile::min(kKeys, end - first_key));
      for (int64_t first = 0; first < block.query_count; first += kWidth) attention.add_keys(first, first_key);
    }
    for (int64_t first = 0; first < block.query_count; first += kWidth) attention.finish(first);
  }

 private:
  using Operand = Tile::Operand;
  using Floats = Tile::Floats;
  static constexpr int64_t kWidth = Tile::kWidth;
  static constexpr int64_t kLanes = Tile::kLanes;
  static constexpr int64_t kTogether = sizeof(float) / sizeof(Operand);  // along a right operand's depth
  static constexpr int64_t kKeys = 192;
  static constexpr float kHidden = -std::numeric_limits<float>::infinity();

  // NOLINTBEGIN(modernize-avoid-c-arrays)
  struct Scratch {
    Operand keys[kKeys][kLeftStride<Operand>];
    Operand values[kMostHeadSize][kLeftStride<Operand>];  // transposed
    float scores[kKeys][kWidth];                          // then the weights, as a right operand
    float highest[kBlockQueries];
    float total[kBlockQueries];
    Operand queries[kBlockQueries * kMostHeadSize];  // [panels, depth, panel width]
    float sums[kBlockQueries * kMostHeadSize];       // likewise
  };
  // NOLINTEND(modernize-avoid-c-arrays)
  static_assert(sizeof(Scratch) <= kScratchBytes && kKeys <= kMostDepth<Operand> && kKeys % 32 == 0);

  Attention(const AttentionBlock& block, Scratch& scratch)
      : block_(block),
        scratch_(&scratch),
        depth_(Tile::round_up(block.head_size, Tile::kDepthMultiple)),
        scale_(kLog2E / __builtin_sqrtf(static_cast<float>(block.head_size))) {}

  [[nodiscard]] int64_t row_of(int64_t query) const { return (block_.first_query + query) / block_.group; }
  [[nodiscard]] int64_t head_of(int64_t query) const { return (block_.first_query + query) % block_.group; }
  [[nodiscard]] int64_t visible_to(int64_t query) const {
    return Tile::min(block_.key_count, block_.first_visible + row_of(Tile::min(query, block_.query_count - 1)));
  }

  void begin(int64_t first) const {
    Operand* const panel = scratch_->queries + (first * depth_);
    std::memset(panel, 0, depth_ * kWidth * sizeof(Operand));
    Operand* const head = scratch_->keys[0];
    for (int64_t lane = 0; lane < Tile::min(kWidth, block_.query_count - first); ++lane) {
      Tile::with_row(block_.queries, row_of(first + lane), [&](const auto* row) {
        Tile::copy(head, row + (head_of(first + lane) * block_.head_size), block_.head_size);
      });
      for (int64_t i = 0; i < block_.head_size; ++i) {
        panel[(((i / kTogether * kWidth) + lane) * kTogether) + (i % kTogether)] = head[i];
      }
    }
    std::memset(scratch_->sums + (first * depth_), 0, depth_ * kWidth * sizeof(float));
    for (int64_t lane = first; lane < first + kWidth; ++lane) {
      scratch_->highest[lane] = kHidden;
      scratch_->total[lane] = 0;
    }
  }

  // Into the place of the keys, with zeros up to the multiples that the micro-kernel takes.
  void copy_rows(const Rows& rows, int64_t first_key, int64_t count) const {
    constexpr int64_t kAhead = 6;
    const int64_t size = block_.head_size;
    Tile::with_row(rows, first_key, [&](const auto* from) {
      for (int64_t key = 0; key < Tile::round_up(count, Tile::kDepthMultiple); ++key, from += rows.stride) {
        Tile::prefetch(from + (kAhead * rows.stride), size);
        const int64_t copied = key < count ? size : 0;
        Tile::copy(scratch_->keys[key], from, copied);
        for (int64_t i = copied; i < depth_; ++i) scratch_->keys[key][i] = 0;
      }
    });
  }

  // Four dimensions of one value, or of a pair of them in bfloat16.
  using Four = VectorOf<uint32_t, 4>::Type;
  [[nodiscard]] Four four_at(int64_t key, int64_t dimension) const {
    if constexpr (kTogether == 1) {
      return Tile::template read<Four>(&scratch_->keys[key][dimension]);
    } else {
      const auto widened = [&](int64_t row) {
        return __builtin_convertvector(
            Tile::template read<VectorOf<Bfloat16, 4>::Type>(&scratch_->keys[row][dimension]), Four);
      };
      return widened(key) | (widened(key + 1) << 16);
    }
  }

  void pack_keys(int64_t first_key, int64_t count) const {
    copy_rows(block_.values, first_key, count);
    for (int64_t key = 0; key < Tile::round_up(count, Tile::kDepthMultiple); key += 4 * kTogether) {
      for (int64_t i = 0; i < block_.head_size; i += 4) {
        const Four a = four_at(key, i);
        const Four b = four_at(key + kTogether, i);
        const Four c = four_at(key + (2 * kTogether), i);
        const Four d = four_at(key + (3 * kTogether), i);
#pragma GCC unroll 4
        for (int j = 0; j < 4; ++j) Tile::write(&scratch_->values[i + j][key], Four{a[j], b[j], c[j], d[j]});
      }
    }
    copy_rows(block_.keys, first_key, count);
  }

  void add_keys(int64_t first, int64_t first_key) const {
    const int64_t count = Tile::min(kKeys, visible_to(first + kWidth - 1) - first_key);
    if (count <= 0) return;
    const int64_t padded = Tile::round_up(count, Tile::kDepthMultiple);
    const Operand* const queries = scratch_->queries + (first * depth_);
    float* const sums = scratch_->sums + (first * depth_);
    Tile::multiply(
        PanelMatmul<Operand, Operand>{scratch_->keys[0], queries, scratch_->scores[0], count, depth_, false, sums});
    if (visible_to(first) < first_key + padded) hide(first, first_key, padded);
    for (int64_t lane = 0; lane < kWidth; lane += kLanes) weigh(first, lane, padded);
    const auto* const weights = reinterpret_cast<const Operand*>(scratch_->scores);
    Tile::multiply(PanelMatmul<Operand, Operand>{scratch_->values[0], weights, sums, block_.head_size, padded, true,
                                                 queries + (kWidth * depth_)});
  }

  void hide(int64_t first, int64_t first_key, int64_t keys) const {
    for (int64_t lane = 0; lane < kWidth; ++lane) {
      const int64_t visible = visible_to(first + lane) - first_key;
      for (int64_t key = visible > 0 ? visible : 0; key < keys; ++key) scratch_->scores[key][lane] = kHidden;
    }
  }

  // The online softmax of one vector of queries: turns scores into weights, and rescales what has been summed so far.
  void weigh(int64_t first, int64_t lane, int64_t keys) const {
    float* const scores = scratch_->scores[0] + lane;
    const Floats before = Tile::load(scratch_->highest + first + lane);
    Floats even = before;
    Floats odd = before;
    for (int64_t key = 0; key < keys; key += 2) {
      even = Tile::at_least(even, Tile::load(scores + (key * kWidth)));
      odd = Tile::at_least(odd, Tile::load(scores + ((key + 1) * kWidth)));
    }
    const Floats highest = Tile::at_least(even, odd);
    const Floats scale = Tile::splat(scale_);
    Floats total{};
    for (int64_t key = 0; key < keys; key += 2) {
      even = Tile::exp2((Tile::load(scores + (key * kWidth)) - highest) * scale);
      odd = Tile::exp2((Tile::load(scores + ((key + 1) * kWidth)) - highest) * scale);
      total += even + odd;
      if constexpr (kTogether == 1) {
        Tile::store(scores + (key * kWidth), even);
        Tile::store(scores + ((key + 1) * kWidth), odd);
      } else {
        const auto rounded = [](Floats weights) { return Tile::bits_of(weights) + 0x8000U; };
        Tile::write(scores + (key / 2 * kWidth), (rounded(even) >> 16) | (rounded(odd) & 0xffff0000U));
      }
    }
    const Floats shrink = Tile::exp2((before - highest) * scale);
    Tile::store(scratch_->highest + first + lane, highest);
    Tile::store(scratch_->total + first + lane, (Tile::load(scratch_->total + first + lane) * shrink) + total);
    float* const sums = scratch_->sums + (first * depth_) + lane;
    const int64_t end = block_.head_size * kWidth;
    for (int64_t at = 0; at < end; at += kWidth) Tile::store(sums + at, Tile::load(sums + at) * shrink);
  }

  void finish(int64_t first) const {
    float* const head = scratch_->scores[0];
    for (int64_t query = first; query < Tile::min(first + kWidth, block_.query_count); ++query) {
      const float* const sums = scratch_->sums + (first * depth_) + (query - first);
      const float total = scratch_->total[query];
      const float inverse = 1 / total;
      for (int64_t i = 0; i < block_.head_size; ++i) head[i] = sums[i * kWidth] * inverse;
      Tile::with_row(block_.output, row_of(query),
                     [&](auto* row) { Tile::copy(row + (head_of(query) * block_.head_size), head, block_.head_size); });
      static_cast<float*>(block_.log_sum_exp.data)[(row_of(query) * block_.log_sum_exp.stride) + head_of(query)] =
          (scratch_->highest[query] * scale_ / kLog2E) + __builtin_logf(total);
    }
  }

  AttentionBlock block_;
  Scratch* scratch_;
  int64_t depth_;  // the head size, padded
  float scale_;    // from a score to a power of two
};

}  // namespace gelato::ops::cpu
