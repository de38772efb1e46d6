#pragma once

#include <c10/core/TensorOptions.h>

#include "ops/ops.h"

namespace gelato::ops {

// The shortest of `most_runs` runs, or of as many as start within `most_ms`.
double best_ms(const Ops::Work& work, at::Device device, int most_runs, double most_ms);

// The best rate, in operations a second, at which libtorch or `ops` multiplies two large square matrices.
double matmul_rate(const Ops& ops, const at::TensorOptions& options);

// The best rate, in bytes a second, at which libtorch reads a tensor that is larger than the caches.
double memory_rate(at::Device device);

}  // namespace gelato::ops
