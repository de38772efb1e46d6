#pragma once

#include <cstdint>
#include <vector>

#include "ops/ops.h"

namespace gelato {

// Rotary embedding over several axes: each frequency turns with the position on one of them.
class Rotary {
 public:
  // Time, row and column. `sections` counts their frequencies, which lie in three blocks or take turns.
  static Rotary for_text(int64_t turned_size, double theta, const std::vector<int64_t>& sections, bool interleaved,
                         at::Device device);
  // Row and column, each with the whole range of frequencies.
  static Rotary for_patches(int64_t head_size, at::Device device);

  // `positions` is [rows, axes].
  ops::Rotation operator()(const at::Tensor& positions) const;

 private:
  Rotary(const at::Tensor& frequencies, const std::vector<int64_t>& axes, at::Device device);

  at::Tensor frequencies_;
  at::Tensor axes_;
};

}  // namespace gelato
