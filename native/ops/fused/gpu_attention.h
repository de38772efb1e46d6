#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ops/fused/autotuned_attention.h"
#include "ops/selection/self_check.h"

namespace gelato::ops {

// What a GPU's attention is made of, or their stand-ins on a CPU.
struct AttentionKernels {
  std::string packed_name;
  PackedKernel packed;
  std::optional<DenseKernel> dense;
  int64_t least_keys_in_part = 1;
};

// Stand-ins for flash attention and cuDNN, with their conventions, so that the code around them can run on a CPU.
AttentionKernels stand_in_attention();

// For `attend` and `attend_patches`.
std::vector<TunableOp> attention_tunables(const SharedLauncher& launcher, const AttentionKernels& kernels);

}  // namespace gelato::ops
