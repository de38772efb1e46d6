#pragma once

#include <cstdint>
#include <vector>

#include "ops/fused/launcher.h"
#include "ops/selection/self_check.h"

namespace gelato::ops {

enum class OpSet : uint8_t {
  kFast,
  kEager,  // fast, without CUDA graphs
  kPlain,
  // On a CPU, as much of the CUDA path as can run there: all its host side, and the row kernels.
  kRehearsal,
};

// In a benchmark, a kernel runs even where it is slower than another.
enum class Purpose : uint8_t { kRun, kBenchmark };

CheckedOps select_ops(OpSet set, const at::TensorOptions& options, const AllReduce& all_reduce);

// The memory-bound ops, as our row kernels.
std::vector<TunableOp> row_tunables(const SharedLauncher& launcher);
// Those, and the ones that only a GPU gains from.
std::vector<TunableOp> gpu_row_tunables(const SharedLauncher& launcher);
TunableOp epilogue_tunable();
TunableOp delta_tunable(const SharedLauncher& launcher, bool tensor_cores);

// All of a GPU's, or on a CPU their rehearsal.
std::vector<TunableOp> gpu_tunables(const at::TensorOptions& options, Purpose purpose);

}  // namespace gelato::ops
