#pragma once

#include <ATen/core/Tensor.h>

#include <functional>
#include <vector>

#include "ops/cpu/kernels.h"

namespace gelato::ops::cpu {

// A tensor as a kernel takes it, from `offset` values on. All but its first dimension must be dense.
Rows rows_of(const at::Tensor& tensor, int64_t offset = 0);

// Equal pieces of work, such as the panels of a matmul's block of rows.
struct Strip {
  int64_t pieces = 0;
  int64_t piece_cost = 0;  // in multiply-adds
};

struct Task {
  int64_t strip = 0;
  int64_t first = 0;
  int64_t end = 0;
};

// Shares the strips among the threads, in tasks of `least` to `most` pieces. Tasks shrink towards the end, so that
// the threads finish together. Each is lent kScratchBytes.
void run_strips(const std::vector<Strip>& strips, int64_t least, int64_t most,
                const std::function<void(const Task& task, void* scratch)>& run);

inline int64_t divide_up(int64_t count, int64_t size) { return (count + size - 1) / size; }

}  // namespace gelato::ops::cpu
