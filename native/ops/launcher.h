#pragma once

#include <c10/core/ScalarType.h>

#include <memory>
#include <variant>

#include "ops/kernels/grouped_product.h"
#include "ops/kernels/rows.h"

namespace gelato::ops {

using RowKernel = std::variant<kernels::AddRmsNorm, kernels::PlaceHeads, kernels::SwiGlu, kernels::MergeAttention,
                               kernels::CombineExperts>;

// Runs the kernels of ops/kernels somewhere: on the CPU's threads, on a GPU, or in the tests' emulator.
class Launcher {
 public:
  Launcher() = default;
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;
  Launcher(Launcher&&) = delete;
  Launcher& operator=(Launcher&&) = delete;
  virtual ~Launcher() = default;

  // `dtype` is float32 or bfloat16.
  virtual void launch(const RowKernel& kernel, at::ScalarType dtype) = 0;
  virtual void launch(const kernels::GroupedProduct& kernel, int64_t rows) = 0;
};

using SharedLauncher = std::shared_ptr<Launcher>;

inline int64_t row_blocks(const RowKernel& kernel) {
  const int64_t items = std::visit([](const auto& known) { return known.items; }, kernel);
  return (items + kernels::kRowWarps - 1) / kernels::kRowWarps;
}

}  // namespace gelato::ops
