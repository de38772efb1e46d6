#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace gelato::ops {

// Makes `device` the one that this thread works on.
void use_device(at::Device device, int threads);

// Of a GPU, after its allocator has given back what it only caches. Nothing for the CPU.
std::optional<int64_t> free_gpu_bytes(at::Device device);

// The most that a GPU's tensors have taken at once. Nothing for the CPU.
std::optional<int64_t> peak_gpu_bytes(at::Device device);

// Neither waits for the device, nor keeps `values`.
at::Tensor upload(std::span<const int64_t> values, at::Device device, at::ScalarType dtype = at::kLong);
// On a stream of its own, beside the work that the GPU has queued.
at::Tensor upload(std::span<const uint8_t> bytes, at::Device device);

// How many rows a row-wise layer should take at once: few enough for a CPU's caches, all of them on a GPU.
int64_t rows_per_pass(at::Device device);

// Without libtorch's C++ backtrace.
std::string message_of(const std::exception& error);
bool is_out_of_memory(const std::exception& error);

}  // namespace gelato::ops
