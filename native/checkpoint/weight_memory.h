#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>

#include <deque>
#include <utility>

namespace gelato {

// Allocates a rank's weights. The next checkpoint of a sweep asks for the same in the same order, and gets them again.
class WeightMemory {
 public:
  at::Tensor allocate(at::IntArrayRef shape, const at::TensorOptions& options) {
    const bool fits = !spare_.empty() && spare_.front().sizes() == shape && spare_.front().dtype() == options.dtype();
    if (!fits) spare_.clear();  // it is another model, and two may not fit
    used_.push_back(fits ? spare_.front() : at::empty(shape, options));
    if (fits) spare_.pop_front();
    return used_.back();
  }

  // No layer may use them any longer.
  void recycle() { spare_ = std::exchange(used_, {}); }
  void free_spare() { spare_.clear(); }

 private:
  std::deque<at::Tensor> used_;
  std::deque<at::Tensor> spare_;
};

}  // namespace gelato
