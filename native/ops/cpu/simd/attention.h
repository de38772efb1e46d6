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
  static constexpr int64_t kTogether = kPerLane<Operand>;  // along a right operand's depth
  static constexpr int64_t kKeys = 192;
  static constexpr float kHidden = -std::numeric_limits<float>::infinity();

  // NOLINTBEGIN(modernize-avoid-c-arrays)
  struct Scratch {
    Operand keys[kKeys][kLeftStride<Operand>];
    Operand values[kMostHeadSize][kLeftStride<Operand>];  // transposed
    float scores[kKeys][kWidth];                          // then the weights, as a right operand
    float highest[kBlockQueries];                         // as a power of two
    float total[kBlockQueries];
    Operand queries[kBlockQueries * kMostHeadSize];  // [panels, depth, panel width]
    float sums[kBlockQueries * kMostHeadSize];       // likewise
  };
  using Quad = Floats[4];  // two keys' scores for a panel
  // NOLINTEND(modernize-avoid-c-arrays)
  static_assert(kWidth == 2 * kLanes);
  static_assert(sizeof(Scratch) <= kScratchBytes && kKeys <= kMostDepth<Operand> && kKeys % 32 == 0);

  Attention(const AttentionBlock& block, Scratch& scratch)
      : block_(block),
        scratch_(&scratch),
        depth_(Tile::round_up(block.head_size, Tile::kDepthMultiple)),
        scale_(kLog2E / __builtin_sqrtf(static_cast<float>(block.head_size))) {}

  template <typename Step>
  [[gnu::always_inline]] static void each(Step step) {
#pragma GCC unroll 4
    for (int i = 0; i < 4; ++i) step(i);
  }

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

  // Fetches rows of keys and values, a line of each at a time.
  struct Lookahead {
    const char* keys;
    const char* values;
    int64_t key_stride;  // these in bytes
    int64_t value_stride;
    int64_t row_size;
    int64_t rows;
    int64_t at = 0;

    void fetch() {
      if (rows <= 0) return;
      __builtin_prefetch(keys + at, 0, 2);
      __builtin_prefetch(values + at, 0, 2);
      at += 64;
      if (at < row_size + 32) return;
      keys += key_stride;
      values += value_stride;
      --rows;
      at = 0;
    }
  };

  // A panel's share of the next block, which would otherwise be packed straight from memory.
  [[nodiscard]] Lookahead lookahead(int64_t first, int64_t next_key) const {
    const int64_t share = ((kKeys * kWidth) + block_.query_count - 1) / block_.query_count;
    const int64_t key = Tile::min(next_key + (first / kWidth * share), block_.key_count - 1);
    const int64_t bytes = block_.keys.bfloat16 ? sizeof(Bfloat16) : sizeof(float);
    return {.keys = static_cast<const char*>(block_.keys.data) + (key * block_.keys.stride * bytes),
            .values = static_cast<const char*>(block_.values.data) + (key * block_.values.stride * bytes),
            .key_stride = block_.keys.stride * bytes,
            .value_stride = block_.values.stride * bytes,
            .row_size = block_.head_size * bytes,
            .rows = Tile::min(share, block_.key_count - 1 - key)};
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
    weigh(first, padded, lookahead(first, first_key + kKeys));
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

  // The online softmax of a panel of queries: turns scores into weights, and rescales what has been summed so far. Four
  // vectors go side by side, since each step of one waits for the last.
  void weigh(int64_t first, int64_t keys, Lookahead ahead) const {
    float* const scores = scratch_->scores[0];
    float* const end = scores + (keys * kWidth);
    const Floats scale = Tile::splat(scale_);
    Quad highest;
    each([&](int i) { highest[i] = Tile::splat(kHidden); });
    for (const float* pair = scores; pair != end; pair += 2 * kWidth) {
      each([&](int i) { highest[i] = Tile::at_least(highest[i], Tile::load(pair + (i * kLanes))); });
    }
    Quad shrink;
    for (int i = 0; i < 2; ++i) {
      float* const kept = scratch_->highest + first + (i * kLanes);
      highest[i] = Tile::at_least(Tile::at_least(highest[i], highest[i + 2]) * scale, Tile::load(kept));
      shrink[i] = Tile::exp2(Tile::load(kept) - highest[i]);
      Tile::store(kept, highest[i]);
    }
    Quad total{};
    for (float* pair = scores; pair != end; pair += 2 * kWidth) {
      ahead.fetch();
      Quad weights;
      each([&](int i) {
        weights[i] = Tile::template exp2<Operand>((Tile::load(pair + (i * kLanes)) * scale) - highest[i % 2]);
      });
      for (int i = 0; i < 2; ++i) total[i] += weights[i] + weights[i + 2];
      if constexpr (kTogether == 1) {
        each([&](int i) { Tile::store(pair + (i * kLanes), weights[i]); });
      } else {
        const auto rounded = [&](int i) { return Tile::bits_of(weights[i]) + 0x8000U; };
        float* const row = scores + ((pair - scores) / 2);
        for (int i = 0; i < 2; ++i)
          Tile::write(row + (i * kLanes), (rounded(i) >> 16) | (rounded(i + 2) & 0xffff0000U));
      }
    }
    const auto rescale = [&](float* row, int i, Floats added) {
      Tile::store(row + (i * kLanes), (Tile::load(row + (i * kLanes)) * shrink[i]) + added);
    };
    for (int i = 0; i < 2; ++i) rescale(scratch_->total + first, i, total[i]);
    float* const sums = scratch_->sums + (first * depth_);
    for (int64_t at = 0, size = block_.head_size * kWidth; at < size; at += kWidth) {
      for (int i = 0; i < 2; ++i) rescale(sums + at, i, Floats{});
    }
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
          (scratch_->highest[query] / kLog2E) + __builtin_logf(total);
    }
  }

  AttentionBlock block_;
  Scratch* scratch_;
  int64_t depth_;  // the head size, padded
  float scale_;    // from a score to a power of two
};

}  // namespace gelato::ops::cpu
