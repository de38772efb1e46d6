#pragma once

#include <ATen/core/Tensor.h>

namespace gelato {

// Host memory for values on their way to a layer. A thread uses the same buffers again, since new ones cost page faults
// and leave holes between the weights that stay.
class Staging {
 public:
  Staging(at::IntArrayRef shape, at::ScalarType dtype);
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging();

  [[nodiscard]] const at::Tensor& values() const { return values_; }

  // Frees this thread's buffers.
  static void release();

 private:
  at::Tensor bytes_;
  at::Tensor values_;
};

}  // namespace gelato
