#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "checkpoint/tensor_source.h"

namespace gelato {

// Part of a weight that has not been read yet. It is narrowed and transposed as a tensor is.
class WeightView {
 public:
  explicit WeightView(std::shared_ptr<TensorSource> source);

  [[nodiscard]] int64_t dim() const { return std::ssize(dims_); }
  [[nodiscard]] int64_t size(int64_t dim) const { return box_.shape[dims_[wrapped(dim)]]; }
  [[nodiscard]] std::vector<int64_t> sizes() const;
  [[nodiscard]] int64_t numel() const;
  // A type that holds its values exactly.
  [[nodiscard]] at::ScalarType scalar_type() const { return source_->dtype(); }

  [[nodiscard]] WeightView narrow(int64_t dim, int64_t first, int64_t count) const;
  [[nodiscard]] WeightView select(int64_t dim, int64_t index) const;
  [[nodiscard]] WeightView operator[](int64_t index) const { return select(0, index); }
  // Exchanges the last two dimensions.
  [[nodiscard]] WeightView t() const;

  // `sink` gets its values as they load, part by part, in this view's own dimensions.
  void subscribe(TensorSource::Sink sink) const;

 private:
  [[nodiscard]] int64_t wrapped(int64_t dim) const;

  std::shared_ptr<TensorSource> source_;
  Box box_;
  std::vector<int64_t> dims_;  // which of the box's dimensions each of this view's is
};

}  // namespace gelato
