#pragma once

#include <ATen/core/Tensor.h>

#include <cstddef>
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

// Waits for all that `device` has queued.
void synchronize(at::Device device);

// Lets a GPU read `bytes` without the host's help. Returns whether it did; copies work either way.
bool pin(std::span<std::byte> bytes, at::Device device);
void unpin(std::span<std::byte> bytes);

// Neither waits for the device, nor keeps `values`.
at::Tensor upload(std::span<const int64_t> values, at::Device device, at::ScalarType dtype = at::kLong);
// On a stream of its own, beside the work that the GPU has queued.
at::Tensor upload(std::span<const uint8_t> bytes, at::Device device);

// How many rows a row-wise layer should take at once: few enough for a CPU's caches, all of them on a GPU.
int64_t rows_per_pass(at::Device device);
// Likewise for values of float32 that go through several steps.
int64_t values_per_pass(at::Device device);

// The result is dense, and never `from` itself.
at::Tensor copy_as_float32(const at::Tensor& from);

// Without libtorch's C++ backtrace.
std::string message_of(const std::exception& error);
bool is_out_of_memory(const std::exception& error);

}  // namespace gelato::ops
