#include "ops/device.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/Event.h>
#include <malloc.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <limits>
#include <new>
#include <string_view>

#ifdef GELATO_CUDA
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAGuard.h>
#endif

namespace gelato::ops {
namespace {

at::Tensor staging(int64_t count, at::ScalarType dtype, at::Device device) {
  return at::empty({count}, at::dtype(dtype).pinned_memory(device.is_cuda()));
}

}  // namespace

void use_device(at::Device device, int threads) {
  at::set_num_threads(threads);
  if (device.is_cpu()) {
    // Keep freed activations for reuse. Handed back to the kernel, they are faulted in and zeroed at every layer.
    // A thread's heaps are of 64 MiB, and this much padding keeps an empty one. Larger blocks are still mapped.
    mallopt(M_MMAP_MAX, 0);
    mallopt(M_TOP_PAD, 64 << 20);
    mallopt(M_TRIM_THRESHOLD, 256 << 20);
    return;
  }
#ifdef GELATO_CUDA
  at::globalContext().lazyInitDevice(at::kCUDA);
  c10::cuda::set_device(device.index());
#else
  TORCH_CHECK(false, "this libtorch was built without CUDA");
#endif
}

std::optional<int64_t> free_gpu_bytes([[maybe_unused]] at::Device device) {
#ifdef GELATO_CUDA
  if (device.is_cuda()) {
    c10::cuda::CUDACachingAllocator::emptyCache();
    size_t free = 0;
    size_t total = 0;
    C10_CUDA_CHECK(cudaMemGetInfo(&free, &total));
    return static_cast<int64_t>(free);
  }
#endif
  return std::nullopt;
}

std::optional<int64_t> peak_gpu_bytes([[maybe_unused]] at::Device device) {
#ifdef GELATO_CUDA
  if (device.is_cuda()) return c10::cuda::CUDACachingAllocator::getDeviceStats(device.index()).allocated_bytes[0].peak;
#endif
  return std::nullopt;
}

void synchronize([[maybe_unused]] at::Device device) {
#ifdef GELATO_CUDA
  if (device.is_cuda()) c10::cuda::getCurrentCUDAStream(device.index()).synchronize();
#endif
}

bool pin([[maybe_unused]] std::span<std::byte> bytes, [[maybe_unused]] at::Device device) {
#ifdef GELATO_CUDA
  if (device.is_cuda()) {
    if (cudaHostRegister(bytes.data(), bytes.size(), cudaHostRegisterDefault) == cudaSuccess) return true;
    cudaGetLastError();  // or the next kernel would report it
  }
#endif
  return false;
}

void unpin([[maybe_unused]] std::span<std::byte> bytes) {
#ifdef GELATO_CUDA
  cudaHostUnregister(bytes.data());
#endif
}

at::Tensor upload(std::span<const int64_t> values, at::Device device, at::ScalarType dtype) {
  const at::Tensor host = staging(std::ssize(values), dtype, device);
  if (!values.empty()) host.copy_(at::from_blob(const_cast<int64_t*>(values.data()), host.sizes(), at::kLong));
  return host.to(device, dtype, /*non_blocking=*/true);
}

at::Tensor upload(std::span<const uint8_t> bytes, at::Device device) {
  const at::Tensor host = staging(std::ssize(bytes), at::kByte, device);
  std::memcpy(host.data_ptr(), bytes.data(), bytes.size());
#ifdef GELATO_CUDA
  if (device.is_cuda()) {
    static const c10::cuda::CUDAStream kUploads = c10::cuda::getStreamFromPool();
    const c10::cuda::CUDAStream compute = c10::cuda::getCurrentCUDAStream();
    const c10::cuda::CUDAStreamGuard on_uploads(kUploads);
    const at::Tensor uploaded = host.to(device, at::kByte, /*non_blocking=*/true);
    c10::Event arrived(at::kCUDA);
    arrived.record(kUploads);
    arrived.block(compute);
    uploaded.record_stream(compute);
    return uploaded;
  }
#endif
  return host;
}

int64_t rows_per_pass(at::Device device) { return device.is_cpu() ? 2048 : std::numeric_limits<int32_t>::max(); }

int64_t values_per_pass(at::Device device) { return device.is_cpu() ? 256 << 10 : std::numeric_limits<int32_t>::max(); }

// A CPU takes float8 by a table of all 256 values, since ATen converts them one at a time.
at::Tensor copy_as_float32(const at::Tensor& from) {
  const at::Tensor to = at::empty(from.sizes(), from.options().dtype(at::kFloat));
  if (from.element_size() > 1 || !from.is_cpu()) return to.copy_(from);
  const auto table_of = [](at::ScalarType type) { return at::arange(256, at::kByte).view(type).to(at::kFloat); };
  static const at::Tensor kE4m3 = table_of(at::kFloat8_e4m3fn);
  static const at::Tensor kE5m2 = table_of(at::kFloat8_e5m2);
  const auto* table = (from.scalar_type() == at::kFloat8_e4m3fn ? kE4m3 : kE5m2).const_data_ptr<float>();
  const at::Tensor bytes = from.view(at::kByte).contiguous();
  std::ranges::transform(std::span(bytes.const_data_ptr<uint8_t>(), bytes.numel()), to.data_ptr<float>(),
                         [table](uint8_t byte) { return table[byte]; });
  return to;
}

std::string message_of(const std::exception& error) {
  const auto* from_torch = dynamic_cast<const c10::Error*>(&error);
  return from_torch != nullptr ? from_torch->what_without_backtrace() : error.what();
}

bool is_out_of_memory(const std::exception& error) {
  // Only the caching allocator has a type for it. These are the CPU's words, the CUDA runtime's, and cuBLAS's or
  // cuDNN's.
  constexpr std::array kPhrases{"can't allocate memory", "out of memory", "_ALLOC_FAILED"};
  const std::string_view message = error.what();
  return dynamic_cast<const c10::OutOfMemoryError*>(&error) != nullptr ||
         dynamic_cast<const std::bad_alloc*>(&error) != nullptr ||
         std::ranges::any_of(kPhrases,
                             [&](const char* phrase) { return message.find(phrase) != std::string_view::npos; });
}

}  // namespace gelato::ops
