#pragma once

#include <cstdint>

// A float32 matrix product for AVX2, on weights that were rearranged once, at loading. A BLAS rearranges them at
// every call, which costs as much as the arithmetic when an expert has only a few dozen tokens.
namespace gelato::ops::cpu {

// Weights lie as [outputs / kPanel, inputs, kPanel].
inline constexpr int64_t kPanel = 16;
// The rows that one call should take at most, so that they stay in the second-level cache.
inline constexpr int64_t kBlockRows = 120;

// Whether this processor has AVX2, and is not Intel's with AVX-512, for which libtorch's wider kernels are tuned.
bool panels_suit_processor();

struct PanelProduct {
  const float* input = nullptr;  // [rows, inputs]
  const float* panels = nullptr;
  const float* bias = nullptr;  // may be null
  float* output = nullptr;      // [rows, outputs]
  int64_t inputs = 0;
  int64_t outputs = 0;

  // One block of the output. A value's sum is in the same order whatever the block.
  void run(int64_t first_row, int64_t rows, int64_t first_panel, int64_t end_panel) const;
};

}  // namespace gelato::ops::cpu
