#pragma once

#include <c10/core/ScalarType.h>

#include <memory>
#include <variant>

#include "ops/kernels/delta_chunks.h"
#include "ops/kernels/grouped_matmul.h"
#include "ops/kernels/rows.h"

namespace gelato::ops {

using RowKernel = std::variant<kernels::AddRmsNorm, kernels::AddLayerNorm, kernels::PlaceHeads, kernels::MergeAttention,
                               kernels::SplitKeys, kernels::JoinParts, kernels::Route, kernels::SortByExpert,
                               kernels::GatherRows, kernels::SwiGlu, kernels::CombineExperts, kernels::Convolve,
                               kernels::DeltaSteps, kernels::GatedRmsNorm>;
using ChunkKernel = std::variant<kernels::DeltaPrepare, kernels::DeltaScan>;

// Runs the kernels of ops/kernels somewhere: on the CPU's threads, on a GPU, or in the tests' emulator.
class Launcher {
 public:
  virtual ~Launcher() = default;

  // `dtype` is float32 or bfloat16.
  virtual void launch(const RowKernel& kernel, at::ScalarType dtype) = 0;
  virtual void launch(const kernels::GroupedMatmul& kernel, int64_t rows) = 0;
  virtual void launch(const ChunkKernel& kernel) = 0;
};

using SharedLauncher = std::shared_ptr<Launcher>;

struct Grid {
  int64_t blocks = 0;
  int threads = 0;
};

inline Grid grid_of(const RowKernel& kernel) {
  return std::visit(
      [](const auto& known) {
        if (known.items == 0) return Grid{};
        const int threads = kernels::block_threads(known.lanes());
        return Grid{.blocks = kernels::divide_up(known.items * known.lanes(), threads), .threads = threads};
      },
      kernel);
}

}  // namespace gelato::ops
