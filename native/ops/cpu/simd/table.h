#pragma once

#include "ops/cpu/simd/attention.h"
#include "ops/cpu/simd/decode_attention.h"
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
constexpr Kernels kernels_on(const char* name) noexcept {
  return {.name = name,
          .panel_width = Tile::kWidth,
          .depth_multiple = Tile::kDepthMultiple,
          .pack = Matmul<Tile>::pack,
          .matmul = Matmul<Tile>::run,
          .attend = attend_block<Tile>,
          .swiglu = swiglu_row<Tile>};
}

}  // namespace gelato::ops::cpu
