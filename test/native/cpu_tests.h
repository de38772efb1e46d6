#pragma once

#include "ops/selection/self_check.h"

namespace gelato::testing {

// Every set of CPU kernels, real or modelled, on the start-up trials and on inputs that span several of its blocks.
// Each choice is named "SET: OP".
ops::CheckedOps check_cpu_kernels(const at::TensorOptions& options);

// Tunable ops that the clock decides. In the second, the other ranks find the other candidate faster.
ops::CheckedOps check_timed(const at::TensorOptions& options);

}  // namespace gelato::testing
