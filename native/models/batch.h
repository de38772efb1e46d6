#pragma once

#include <vector>

#include "layers/cached_attention.h"

namespace gelato {

// Consecutive rows of a batch that show part of a screenshot.
struct ImageSpan {
  int64_t first_row = 0;
  at::Tensor features;  // [levels, rows, width]
};

// The input of one packed forward pass, on the device, a row per token.
struct Batch {
  at::Tensor tokens;
  at::Tensor positions;  // [rows, 3]
  at::Tensor slots;
  std::vector<ImageSpan> images;
  AttentionPlan attention;
  std::vector<ops::StateSegments> recurrence;  // to be run in order

  at::Tensor output_rows;
  AttentionPlan output_attention;
};

}  // namespace gelato
