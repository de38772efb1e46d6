#pragma once

#include "ops/cpu/simd/attention.h"
#include "ops/cpu/simd/decode_attention.h"
#include "ops/cpu/simd/delta_rule.h"
#include "ops/cpu/simd/matmul.h"

namespace gelato::ops::cpu {

template <typename Tile>
void attend_block(const AttentionBlock& block, void* scratch) {
  if (!DecodeAttention<Tile>::suits(block)) {
    Attention<Tile>::run(block, scratch);
  } else if (block.queries.bfloat16) {
    DecodeAttention<Tile>::template run<Bfloat16>(block, scratch);
  } else {
    DecodeAttention<Tile>::template run<float>(block, scratch);
  }
}

template <typename Tile>
void swiglu_row(const Rows& gate_up, const Rows& output, int64_t row, int64_t width) {
  Tile::with_row(gate_up, row, [&]<typename T>(T* gates) {
    T* const to = static_cast<T*>(output.data) + (row * output.stride);
    for (int64_t i = 0; i < width; i += Tile::kLanes) {
      const auto gate = Tile::load(gates + i, width - i);
      Tile::store(to + i, Tile::gated(gate, gate) * Tile::load(gates + width + i, width - i), width - i);
    }
  });
}

template <typename Tile>
void convolve_row(const Window& window, const Rows& weight, const Rows& output, int64_t width) {
  Tile::with_row(output, 0, [&]<typename T>(T* to) {
    const T* const taps = static_cast<const T*>(weight.data);
    for (int64_t i = 0; i < width; i += Tile::kLanes) {
      typename Tile::Floats sum{};
#pragma GCC unroll 4
      for (int64_t tap = 0; tap < 4; ++tap) {
        sum += Tile::load(static_cast<const T*>(window.rows[tap]) + i, width - i) *
               Tile::load(taps + (tap * width) + i, width - i);
      }
      Tile::store(to + i, Tile::gated(sum, sum), width - i);
    }
  });
}

template <typename Tile>
void gated_rms_norm_row(const Rows& values, const void* gates, const void* weight, int64_t size, float epsilon) {
  Tile::with_row(values, 0, [&]<typename T>(T* row) {
    for (int64_t first = 0; first < values.stride; first += size) {
      typename Tile::Floats squares{};
      for (int64_t i = 0; i < size; i += Tile::kLanes) {
        const auto value = Tile::load(row + first + i, size - i);
        squares += value * value;
      }
      const float scale = 1 / __builtin_sqrtf((Tile::total_of(squares) / static_cast<float>(size)) + epsilon);
      for (int64_t i = 0; i < size; i += Tile::kLanes) {
        const auto gate = Tile::load(static_cast<const T*>(gates) + first + i, size - i);
        const auto weights = Tile::load(static_cast<const T*>(weight) + i, size - i);
        Tile::store(row + first + i, Tile::gated(Tile::load(row + first + i, size - i) * scale * weights * gate, gate),
                    size - i);
      }
    }
  });
}

// A recurrent state is float32 even where all else is multiplied in bfloat16, which only 512-bit vectors do.
template <typename Tile>
struct InFloat32 {
  using Operand = float;
  static constexpr int kLanes = Tile::kLanes;
  static constexpr int kRows = 12;
};
template <typename Tile>
using FloatTile =
    std::conditional_t<std::is_same_v<typename Tile::Operand, float>, Tile, RegisterTile<InFloat32<Tile>>>;

template <typename Tile>
constexpr Kernels kernels_on(const char* name) noexcept {
  return {.name = name,
          .panel_width = Tile::kWidth,
          .depth_multiple = Tile::kDepthMultiple,
          .pack = Matmul<Tile>::pack,
          .matmul = Matmul<Tile>::run,
          .attend = attend_block<Tile>,
          .swiglu = swiglu_row<Tile>,
          .delta_rule = DeltaRule<FloatTile<Tile>>::run,
          .convolve = convolve_row<Tile>,
          .gated_rms_norm = gated_rms_norm_row<Tile>};
}

}  // namespace gelato::ops::cpu
