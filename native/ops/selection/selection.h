#pragma once

#include <cstdint>
#include <vector>

#include "ops/fused/launcher.h"
#include "ops/selection/self_check.h"

namespace gelato::ops {

enum class OpSet : uint8_t {
  kFast,
  kEager,  // fast, without CUDA graphs
  kFlash,  // fast, with no dense attention kernel
  kPlain,
};

// In a benchmark, a kernel runs even where it is slower than another.
enum class Purpose : uint8_t { kRun, kFlashOnly, kBenchmark };

// A CPU that `rehearses` runs as much of the CUDA path as it can: all its host side, and the row kernels.
CheckedOps select_ops(OpSet set, bool rehearses, const at::TensorOptions& options, const AllReduce& all_reduce);
std::vector<TunableOp> rehearsal_tunables(Purpose purpose);
CheckedOps rehearse(const at::TensorOptions& options, Purpose purpose);

// The memory-bound ops, as our row kernels.
std::vector<TunableOp> row_tunables(const SharedLauncher& launcher);
// Those, and the ones that only a GPU gains from.
std::vector<TunableOp> gpu_row_tunables(const SharedLauncher& launcher);
TunableOp epilogue_tunable();
TunableOp delta_tunable(const SharedLauncher& launcher, bool tensor_cores);

// All of a GPU's, or on a CPU their rehearsal.
std::vector<TunableOp> gpu_tunables(const at::TensorOptions& options, Purpose purpose);

}  // namespace gelato::ops
