#pragma once

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/core/Tensor.h>
#include <ATen/ops/rand.h>
#include <ATen/ops/randperm.h>

#include <cmath>

namespace gelato::ops::trials {

// The same values at every use, whatever the device.
class Inputs {
 public:
  explicit Inputs(const at::TensorOptions& options) : options_(options) {}

  at::Tensor exact(at::IntArrayRef shape, double size = 1) {
    return at::rand(shape, generator_).sub_(0.5).mul_(size * std::sqrt(12)).to(options_.device());
  }
  at::Tensor operator()(at::IntArrayRef shape, double size = 1) { return exact(shape, size).to(options_); }
  at::Tensor shuffled(int64_t count) { return at::randperm(count, generator_).to(options_.device()); }

 private:
  at::TensorOptions options_;
  at::Generator generator_ = at::detail::createCPUGenerator(1);
};

// Small enough that every rank can afford them on a CPU. On a GPU, long enough to span many of a kernel's blocks.
inline int64_t length(const at::TensorOptions& options, int64_t on_cpu, int64_t on_gpu) {
  return options.device().is_cpu() ? on_cpu : on_gpu;
}

}  // namespace gelato::ops::trials
