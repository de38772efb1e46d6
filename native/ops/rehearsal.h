#pragma once

#include "ops/attention_contests.h"

namespace gelato::ops {

// Stand-ins for flash attention and cuDNN, with their conventions, so that the code around them can run on a CPU.
AttentionKernels stand_in_attention();

}  // namespace gelato::ops
