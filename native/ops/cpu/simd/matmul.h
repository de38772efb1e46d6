#pragma once

#include "ops/cpu/simd/tiles.h"

namespace gelato::ops::cpu {

// A BLAS packs the weights at every call, which costs as much as the arithmetic when an expert has a few dozen tokens.
// These are packed once.
template <typename Tile>
class Matmul {
 public:
  static void pack(const WeightPart& part, const PackedWeight& target) {
    target.bfloat16 ? pack_part<Bfloat16>(part, target) : pack_part<float>(part, target);
  }

  static void run(const MatmulBlock& block, void* memory) {
    [[maybe_unused]] const typename Tile::Session session;
    Scratch& scratch = *static_cast<Scratch*>(memory);
    if (block.weight.bfloat16) {
      multiply<Bfloat16>(block, scratch);
    } else if constexpr (kWidens) {
      multiply<float>(block, scratch);
    }
    block.output.bfloat16 ? finish<Bfloat16>(block, scratch) : finish<float>(block, scratch);
  }

 private:
  using Operand = Tile::Operand;
  using Floats = Tile::Floats;
  static constexpr bool kWidens = std::is_same_v<Operand, float>;
  static constexpr int64_t kWidth = Tile::kWidth;
  static constexpr int64_t kDepth = kMostDepth<Operand>;
  // Where weights only stream by, a fetch from a whole panel ahead disturbs the processor's own.
  static constexpr int64_t kStreamAheadBytes = 2048;

  // NOLINTBEGIN(modernize-avoid-c-arrays)
  struct Scratch {
    Operand left[kBlockRows][kLeftStride<Operand>];
    float sums[kBlockRows * kBlockColumns];  // [panels, rows, panel width]
    float bias[kBlockColumns];
  };
  // NOLINTEND(modernize-avoid-c-arrays)
  static_assert(sizeof(Scratch) <= kScratchBytes);

  static int64_t depth_at(const PackedWeight& weight, int64_t done) {
    return Tile::round_up(Tile::min(kDepth, weight.inputs - done), Tile::kDepthMultiple);
  }

  template <typename T>
  static T* panel_at(const PackedWeight& weight, int64_t done, int64_t panel) {
    const int64_t earlier_blocks = done * Tile::round_up(weight.outputs, kWidth);
    return static_cast<T*>(weight.data) + earlier_blocks + (panel * depth_at(weight, done) * kWidth);
  }

  // Four lanes of each of four outputs become four outputs in each of four lanes.
  template <typename T>
  static void transpose_lanes(const T* from, int64_t stride, T* to) {
    static_assert(kWidth % 4 == 0);
    using Four = uint32_t __attribute__((vector_size(16)));
    const auto row = [&](int64_t i) { return Tile::template read<Four>(from + (i * stride)); };
    const auto put = [&](int64_t lane, Four values) {
      std::memcpy(to + (lane * kPerLane<T> * kWidth), &values, sizeof(Four));
    };
    const Four a = row(0);
    const Four b = row(1);
    const Four c = row(2);
    const Four d = row(3);
    for (int lane = 0; lane < 4; ++lane) put(lane, Four{a[lane], b[lane], c[lane], d[lane]});
  }

  // Reads the source in its own order: a linear layer lies by outputs, and an expert may lie by inputs. `panel` begins
  // at the first output, and at the lane of input `first`.
  template <typename T>
  static void pack_panel(const T* source, int64_t output_stride, int64_t input_stride, int64_t width, int64_t first,
                         int64_t depth, T* __restrict panel) {
    constexpr int64_t kTogether = kPerLane<T>;
    int64_t k = first == 0 ? depth / kTogether * kTogether : 0;
    if (input_stride == 1 && width == kWidth) {
      k = k / (4 * kTogether) * 4 * kTogether;
      for (int64_t i = 0; i < kWidth; i += 4) {
        for (int64_t at = 0; at < k; at += 4 * kTogether) {
          transpose_lanes(source + (i * output_stride) + at, output_stride, panel + (at * kWidth) + (i * kTogether));
        }
      }
    } else if (output_stride == 1 && width == kWidth) {
      for (int64_t at = 0; at < k; at += kTogether) {
        for (int64_t i = 0; i < kWidth; ++i) {
          for (int64_t j = 0; j < kTogether; ++j) {
            panel[(at * kWidth) + (i * kTogether) + j] = source[((at + j) * input_stride) + i];
          }
        }
      }
    } else {
      k = 0;
    }
    for (; k < depth; ++k) {
      T* const to = panel + ((first + k) / kTogether * kTogether * kWidth) + ((first + k) % kTogether);
      for (int64_t i = 0; i < width; ++i) to[i * kTogether] = source[(i * output_stride) + (k * input_stride)];
    }
  }

  template <typename T>
  static void pack_ranges(const T* source, WeightPart::Range outputs, WeightPart::Range inputs,
                          const PackedWeight& target) {
    constexpr int64_t kTogether = kPerLane<T>;
    const auto depth_from = [&](int64_t k) {
      return Tile::min(kDepth - ((inputs.first + k) % kDepth), inputs.count - k);
    };
    const auto width_from = [&](int64_t i) {
      return Tile::min(kWidth - ((outputs.first + i) % kWidth), outputs.count - i);
    };
    const auto pack_at = [&](int64_t i, int64_t k) {
      const int64_t input = (inputs.first + k) % kDepth;
      const int64_t output = (outputs.first + i) % kWidth;
      T* const panel = panel_at<T>(target, inputs.first + k - input, (outputs.first + i) / kWidth);
      pack_panel(source + (i * outputs.stride) + (k * inputs.stride), outputs.stride, inputs.stride, width_from(i),
                 input % kTogether, depth_from(k), panel + (((input / kTogether * kWidth) + output) * kTogether));
    };
    if (inputs.stride == 1) {
      for (int64_t i = 0; i < outputs.count; i += width_from(i)) {
        for (int64_t k = 0; k < inputs.count; k += depth_from(k)) pack_at(i, k);
      }
    } else {
      for (int64_t k = 0; k < inputs.count; k += depth_from(k)) {
        for (int64_t i = 0; i < outputs.count; i += width_from(i)) pack_at(i, k);
      }
    }
  }

  // The part that reaches an edge of the weight also writes the zeros beyond it.
  template <typename T>
  static void pack_part(const WeightPart& part, const PackedWeight& target) {
    const auto beyond = [](WeightPart::Range range, int64_t edge, int64_t multiple) {
      const bool reaches = range.first + range.count == edge;
      return WeightPart::Range{.first = edge, .count = reaches ? Tile::round_up(edge, multiple) - edge : 0};
    };
    const WeightPart::Range outputs = beyond(part.outputs, target.outputs, kWidth);
    const WeightPart::Range inputs = beyond(part.inputs, target.inputs, Tile::kDepthMultiple);
    const T zero{};
    pack_ranges(static_cast<const T*>(part.data), part.outputs, part.inputs, target);
    pack_ranges(&zero, outputs, {.first = part.inputs.first, .count = part.inputs.count + inputs.count}, target);
    pack_ranges(&zero, {.first = part.outputs.first, .count = part.outputs.count}, inputs, target);
  }

  static void pack_left(const MatmulBlock& block, int64_t done, Scratch& scratch) {
    const int64_t count = Tile::min(kDepth, block.weight.inputs - done);
    const auto with_input = [&](int64_t row, auto use) {
      const int64_t index = block.first_row + row;
      Tile::with_row(block.input, block.gather != nullptr ? block.gather[index] : index, use);
    };
    constexpr int64_t kAhead = 3;
    for (int64_t row = 0; row < block.rows; ++row) {
      if (row + kAhead < block.rows)
        with_input(row + kAhead, [&](const auto* from) { Tile::prefetch(from + done, count); });
      with_input(row, [&](const auto* from) { Tile::copy(scratch.left[row], from + done, count); });
      for (int64_t k = count; k < depth_at(block.weight, done); ++k) scratch.left[row][k] = 0;
    }
  }

  static float* sums_of(const MatmulBlock& block, int64_t panel, Scratch& scratch) {
    return scratch.sums + ((panel - block.first_panel) * Tile::round_up(block.rows, 16) * kWidth);
  }

  // The left block stays in the second-level cache, and a panel of weights in the first.
  template <typename T>
  static void multiply(const MatmulBlock& block, Scratch& scratch) {
    const PackedWeight& weight = block.weight;
    for (int64_t done = 0; done < weight.inputs; done += kDepth) {
      pack_left(block, done, scratch);
      const int64_t depth = depth_at(weight, done);
      for (int64_t panel = block.first_panel; panel < block.end_panel; ++panel) {
        const T* const weights = panel_at<T>(weight, done, panel);
        const bool wraps = panel + 1 == block.end_panel && done + kDepth < weight.inputs;
        const T* next = wraps ? panel_at<T>(weight, done + kDepth, block.first_panel) : weights + (depth * kWidth);
        if (block.rows <= kMemoryBoundRows) next = weights + (kStreamAheadBytes / sizeof(T));
        Tile::multiply(PanelMatmul<Operand, T>{scratch.left[0], weights, sums_of(block, panel, scratch), block.rows,
                                               depth, done > 0, next});
      }
    }
  }

  // A few rows at a time, so that both the sums and the output are read and written in runs.
  template <typename T>
  static void finish(const MatmulBlock& block, Scratch& scratch) {
    constexpr int64_t kRowsAtOnce = 8;
    const int64_t first = block.first_panel * kWidth;
    const int64_t columns = Tile::min(block.end_panel * kWidth, block.weight.outputs) - first;
    std::memset(scratch.bias, 0, Tile::round_up(columns, kWidth) * sizeof(float));
    if (block.bias.data != nullptr) {
      Tile::with_row(block.bias, 0, [&](const auto* bias) { Tile::copy(scratch.bias, bias + first, columns); });
    }
    T* const output = static_cast<T*>(block.output.data) + (block.first_row * block.output.stride) + first;
    for (int64_t top = 0; top < block.rows; top += kRowsAtOnce) {
      for (int64_t column = 0; column < columns; column += Tile::kLanes) {
        const float* const sums = sums_of(block, (first + column) / kWidth, scratch) + (column % kWidth);
        const Floats bias = Tile::load(scratch.bias + column);
        for (int64_t row = top; row < Tile::min(top + kRowsAtOnce, block.rows); ++row) {
          __builtin_prefetch(output + ((row + kRowsAtOnce) * block.output.stride) + column, 1, 2);
          const Floats sum = Tile::load(sums + (row * kWidth)) + bias;
          Tile::store(output + (row * block.output.stride) + column, block.gelu_tanh ? Tile::gelu_tanh(sum) : sum,
                      columns - column);
        }
      }
    }
  }
};

}  // namespace gelato::ops::cpu
