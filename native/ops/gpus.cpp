#include "ops/gpus.h"

#ifdef GELATO_CUDA
#include <cuda_runtime_api.h>

#include <stdexcept>
#endif

namespace gelato::ops {

#ifdef GELATO_CUDA
namespace {

std::string dotted(int version) { return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10); }

[[noreturn]] void refuse(cudaError_t status, int driver) {
  throw std::runtime_error(std::string("CUDA cannot start: ") + cudaGetErrorString(status) +
                           ". This libtorch is for CUDA " + dotted(CUDART_VERSION) + ", and the driver for " +
                           dotted(driver) + ". Mend the driver, take another libtorch, or use --device cpu.");
}

Gpu describe(int index, const cudaDeviceProp& properties) {
  size_t free = 0;
  size_t total = 0;
  // This makes a context, which cannot be had on a card that is full or that another process holds exclusively.
  cudaError_t status = cudaSetDevice(index);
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
  int driver = 0;
  int count = 0;
  cudaDriverGetVersion(&driver);
  cudaError_t status = cudaGetDeviceCount(&count);
  if (driver == 0 || status == cudaErrorNoDevice || status == cudaErrorStubLibrary) return gpus;
  for (int index = 0; index < count && status == cudaSuccess; ++index) {
    cudaDeviceProp properties{};
    status = cudaGetDeviceProperties(&properties, index);
    if (status == cudaSuccess) gpus.push_back(describe(index, properties));
  }
  if (status != cudaSuccess) refuse(status, driver);
#endif
  return gpus;
}

}  // namespace gelato::ops
