#include "ops/gpus.h"

#ifdef GELATO_CUDA
#include <cuda_runtime_api.h>
#endif

namespace gelato::ops {

#ifdef GELATO_CUDA
namespace {

Gpu describe(int index) {
  cudaDeviceProp properties{};
  size_t free = 0;
  size_t total = 0;
  cudaError_t status = cudaGetDeviceProperties(&properties, index);
  // These need a context, which cannot be had on a card that is full or that another process holds exclusively.
  if (status == cudaSuccess) status = cudaSetDevice(index);
  if (status == cudaSuccess) {
    status = cudaMemGetInfo(&free, &total);
    cudaDeviceReset();  // a context takes hundreds of megabytes from a card that we may never use
  }
  Gpu gpu{.name = properties.name,
          .has_bfloat16 = properties.major >= 8,
          .total_bytes = static_cast<int64_t>(status == cudaSuccess ? total : properties.totalGlobalMem),
          .free_bytes = static_cast<int64_t>(status == cudaSuccess ? free : 0)};
  if (status != cudaSuccess) gpu.fault = cudaGetErrorString(status);
  return gpu;
}

}  // namespace
#endif

std::vector<Gpu> visible_gpus() {
  std::vector<Gpu> gpus;
#ifdef GELATO_CUDA
  int count = 0;
  if (cudaGetDeviceCount(&count) != cudaSuccess) return gpus;
  gpus.reserve(count);
  for (int index = 0; index < count; ++index) gpus.push_back(describe(index));
#endif
  return gpus;
}

}  // namespace gelato::ops
