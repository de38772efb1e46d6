#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <optional>
#include <vector>

namespace gelato {

// A range in each dimension of a tensor.
struct Box {
  std::vector<int64_t> start;
  std::vector<int64_t> shape;

  static Box whole(const std::vector<int64_t>& shape) { return {std::vector<int64_t>(shape.size()), shape}; }

  // `first` counts from this box's own start.
  [[nodiscard]] Box narrow(int64_t dim, int64_t first, int64_t count) const;
  [[nodiscard]] std::optional<Box> overlap(const Box& other) const;
  // In row-major order, each of at most `elements`.
  [[nodiscard]] std::vector<Box> split(int64_t elements) const;
  // This box's share of `values`, which hold those of `outer`.
  [[nodiscard]] at::Tensor within(const Box& outer, const at::Tensor& values) const;

  bool operator==(const Box&) const = default;
};

}  // namespace gelato
