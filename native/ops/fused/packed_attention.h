#pragma once

#include "ops/fused/launcher.h"
#include "ops/ops.h"

// Two ways to fill a GPU with unmasked attention from few queries to many keys, as over a shared prefix.
namespace gelato::ops {

using Attend = decltype(Ops::attend);

// Flash attention. It reads the segments' tables on the device and not their list, and gives a segment without keys
// zeros and an infinite log-sum-exp.
using PackedKernel = Attend;

// Room for the attention of `queries`.
Attended empty_attended(const at::Tensor& queries);

Attended rows_of(const Attended& attended, int64_t first, int64_t end);

// The heads that share a key head become further rows. A tile of the kernel is then filled, and the keys are read once.
Attended attend_folded(const PackedKernel& kernel, const at::Tensor& queries, const at::Tensor& keys,
                       const at::Tensor& values, const Segments& segments);

// Folded likewise, with each segment's keys in `parts` parts that run side by side. The queries are dense.
Attended attend_split(Launcher& launcher, const PackedKernel& kernel, const at::Tensor& queries, const at::Tensor& keys,
                      const at::Tensor& values, const Segments& segments, int64_t parts);

// Enough to fill the GPU, with about `least_keys` or more in a part. It depends only on what a CUDA graph keeps fixed.
int64_t parts_for(const Segments& segments, int64_t heads, int64_t key_heads, int64_t least_keys);

}  // namespace gelato::ops
