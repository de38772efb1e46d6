#pragma once

#include <cstdint>
#include <vector>

#include "ops/launcher.h"
#include "ops/self_check.h"

namespace gelato::ops {

enum class OpSet : uint8_t {
  kFast,
  kEager,  // fast, without CUDA graphs
  kPlain,
  // On a CPU, as much of the CUDA path as can run there: sorted experts, and padded decode steps.
  kRehearsal,
};

CheckedOps select_ops(OpSet set, const at::TensorOptions& options, const AllReduce& all_reduce);

// The memory-bound ops, as our row kernels.
std::vector<Contest> row_contests(const SharedLauncher& launcher);

}  // namespace gelato::ops
