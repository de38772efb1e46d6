#pragma once

#include <string>
#include <vector>

#include "ops/fused/autotuned_attention.h"
#include "ops/selection/self_check.h"

namespace gelato::ops {

// What a GPU's attention is made of: flash attention and cuDNN, or their stand-ins on a CPU.
struct AttentionKernels {
  std::string packed_name;
  PackedKernel packed;
  DenseKernel dense;
  // The dense kernel makes a plan for every new length, which only long sequences repay.
  int64_t least_prefix = 0;
  int64_t least_patches = 0;
  int64_t patch_multiple = 1;  // it gets no other numbers of patches
  int64_t least_keys_in_part = 1;
};

// Stand-ins for flash attention and cuDNN, with their conventions, so that the code around them can run on a CPU.
AttentionKernels stand_in_attention();

// For `attend` and `attend_patches`.
std::vector<TunableOp> attention_tunables(const SharedLauncher& launcher, const AttentionKernels& kernels);

}  // namespace gelato::ops
