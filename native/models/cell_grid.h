#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/stack.h>

#include "models/config.h"

namespace gelato {

// A screenshot as cells of merge × merge patches. Each cell becomes one token of the decoder.
struct CellGrid {
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t merge = 0;

  static CellGrid of(const at::Tensor& rgb, const VisionConfig& config) {
    const int64_t cell = config.patch_size * config.merge_size;
    return {.rows = rgb.size(0) / cell, .columns = rgb.size(1) / cell, .merge = config.merge_size};
  }

  bool operator==(const CellGrid&) const = default;
  [[nodiscard]] int64_t patches() const { return rows * columns * merge * merge; }

  // From [patch rows, patch columns, n] to [patches, n], with the patches of each cell together.
  [[nodiscard]] at::Tensor in_cell_order(const at::Tensor& raster) const {
    return raster.reshape({rows, merge, columns, merge, -1}).transpose(1, 2).reshape({patches(), -1});
  }

  // The row and column of each patch.
  [[nodiscard]] at::Tensor patch_positions(at::Device device) const {
    const at::Tensor index = at::arange(patches(), at::device(device).dtype(at::kLong));
    return in_cell_order(at::stack({index.floor_divide(columns * merge), index.remainder(columns * merge)}, -1));
  }
};

}  // namespace gelato
