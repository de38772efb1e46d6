#include "ops/cuda/module.h"

#include <c10/cuda/CUDAStream.h>
#include <dlfcn.h>
#include <nvrtc.h>

#include <array>
#include <memory>
#include <vector>

#include "kernel_sources.h"  // CMake makes it from ops/kernels

namespace gelato::ops::cuda {
namespace {

void check_nvrtc(nvrtcResult result) { TORCH_CHECK(result == NVRTC_SUCCESS, "NVRTC: ", nvrtcGetErrorString(result)); }

}  // namespace

void check(CUresult result) {
  TORCH_CHECK(result != CUDA_ERROR_OUT_OF_MEMORY, "CUDA driver error: out of memory");
  TORCH_CHECK(result == CUDA_SUCCESS, "CUDA driver error ", static_cast<int>(result));
}

void* driver_function(const char* name) {
  void* library = dlopen("libcuda.so.1", RTLD_LAZY);
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  TORCH_CHECK(function != nullptr, "the CUDA driver has no ", name);
  return function;
}

std::string compile(const std::string& source, const std::string& architecture) {
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const auto& [name, text] : kKernelSources) {
    names.push_back(name);
    texts.push_back(text);
  }
  nvrtcProgram created = nullptr;
  check_nvrtc(nvrtcCreateProgram(&created, source.c_str(), "gelato.cu", static_cast<int>(names.size()), texts.data(),
                                 names.data()));
  const auto destroy = [](nvrtcProgram program) { nvrtcDestroyProgram(&program); };
  const std::unique_ptr<std::remove_pointer_t<nvrtcProgram>, decltype(destroy)> program(created);
  const auto take = [&](auto get_size, auto get) {
    size_t size = 0;
    check_nvrtc(get_size(program.get(), &size));
    std::string bytes(size, '\0');
    check_nvrtc(get(program.get(), bytes.data()));
    return bytes;
  };

  const std::string target = "--gpu-architecture=" + architecture;
  const std::array flags{target.c_str(), "--std=c++17"};
  TORCH_CHECK(nvrtcCompileProgram(program.get(), flags.size(), flags.data()) == NVRTC_SUCCESS,
              "the kernels do not compile for ", architecture, ": ", take(nvrtcGetProgramLogSize, nvrtcGetProgramLog));
  return architecture.starts_with("sm_") ? take(nvrtcGetCUBINSize, nvrtcGetCUBIN) : take(nvrtcGetPTXSize, nvrtcGetPTX);
}

Module::Module(const std::string& code) { check(GELATO_DRIVER(cuModuleLoadData)(&module_, code.data())); }

void Module::launch(const std::string& name, Grid grid, void* argument) {
  if (grid.blocks == 0) return;
  CUfunction& kernel = kernels_[name];
  if (kernel == nullptr) check(GELATO_DRIVER(cuModuleGetFunction)(&kernel, module_, name.c_str()));
  static const auto kLaunch = GELATO_DRIVER(cuLaunchKernel);
  check(kLaunch(kernel, grid.blocks, 1, 1, grid.threads, 1, 1, 0, c10::cuda::getCurrentCUDAStream().stream(), &argument,
                nullptr));
}

}  // namespace gelato::ops::cuda
