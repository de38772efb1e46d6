// What the host tells hopper_attention.cu.
#pragma once

#include "ops/kernels/values.h"

namespace gelato::kernels {

// A CUtensorMap of [rows, heads, head size]. Its box is one panel of one head, and it reads zeros beyond each end.
struct alignas(64) TensorMap {
  Index opaque[16];  // NOLINT(modernize-avoid-c-arrays)
};

struct HopperAttention {
  // Shared memory holds a head in panels of so many values, whose rows the hardware swizzles.
  static constexpr int kPanel = 64;
  static constexpr int kGroupRows = 64;  // the queries of one warpgroup
  static constexpr int kGroupThreads = 128;
  static constexpr int kStages = 2;
  static constexpr int kBarrierBytes = 128;

  TensorMap queries;
  TensorMap keys;
  TensorMap values;
  Bfloat16* output;    // [rows, heads, head size]
  float* log_sum_exp;  // [rows, heads]
  int rows;
  int key_count;
  int heads;
  int heads_per_key;
  float scale;  // for exponentials to the base 2
};

}  // namespace gelato::kernels
