#include <c10/cuda/CUDAStream.h>
#include <cuda.h>
#include <dlfcn.h>
#include <nvrtc.h>

#include <array>
#include <map>
#include <string>
#include <vector>

#include "kernel_sources.h"  // CMake makes it from ops/kernels
#include "ops/cuda/cuda_ops.h"

namespace gelato::ops::cuda {
namespace {

void check(nvrtcResult result) { TORCH_CHECK(result == NVRTC_SUCCESS, "NVRTC: ", nvrtcGetErrorString(result)); }

void check(CUresult result) { TORCH_CHECK(result == CUDA_SUCCESS, "CUDA driver error ", static_cast<int>(result)); }

// Looked up at run time, so that the addon loads without a driver. The runtime's own loader would need CUDA 12.8.
template <typename Function>
Function* from_driver(const char* name) {
  void* library = dlopen("libcuda.so.1", RTLD_LAZY);
  void* function = library != nullptr ? dlsym(library, name) : nullptr;
  TORCH_CHECK(function != nullptr, "the CUDA driver has no ", name);
  return reinterpret_cast<Function*>(function);
}

struct Driver {
  decltype(&cuModuleLoadData) load = from_driver<decltype(cuModuleLoadData)>("cuModuleLoadData");
  decltype(&cuModuleGetFunction) find = from_driver<decltype(cuModuleGetFunction)>("cuModuleGetFunction");
  decltype(&cuLaunchKernel) launch = from_driver<decltype(cuLaunchKernel)>("cuLaunchKernel");
};

const Driver& driver() {
  static const Driver kDriver;
  return kDriver;
}

#define GELATO_NAME_OF(Kernel) \
  std::string name_of(const kernels::Kernel& /*kernel*/) { return #Kernel; }
GELATO_ROW_KERNELS(GELATO_NAME_OF)
GELATO_NAME_OF(DeltaPrepare)
GELATO_NAME_OF(DeltaScan)

class CudaLauncher : public Launcher {
 public:
  explicit CudaLauncher(int capability) : capability_(capability) {}

  void launch(const RowKernel& kernel, at::ScalarType dtype) override {
    std::visit(
        [&](auto known) {
          const std::string name = name_of(known) + (dtype == at::kFloat ? "_float" : "_Bfloat16");
          start(name, grid_of(kernel), &known);
        },
        kernel);
  }

  void launch(const kernels::GroupedMatmul& kernel, int64_t rows) override {
    kernels::GroupedMatmul argument = kernel;
    start("GroupedMatmul_Bfloat16", {.blocks = kernel.blocks(rows), .threads = kernels::GroupedMatmul::kThreads},
          &argument);
  }

  void launch(const ChunkKernel& kernel) override {
    std::visit(
        [&](auto known) {
          start(name_of(known) + "_Bfloat16", {.blocks = known.blocks, .threads = known.kThreads}, &known);
        },
        kernel);
  }

 private:
  void start(const std::string& name, Grid grid, void* argument) {
    if (grid.blocks == 0) return;
    std::array arguments{argument};
    check(driver().launch(find(name), grid.blocks, 1, 1, grid.threads, 1, 1, 0,
                          c10::cuda::getCurrentCUDAStream().stream(), arguments.data(), nullptr));
  }

  // The tensors that a kernel is given have already made the GPU's context current on this thread.
  CUfunction find(const std::string& name) {
    if (module_ == nullptr) check(driver().load(&module_, compile_kernels(capability_).data()));
    CUfunction& kernel = kernels_[name];
    if (kernel == nullptr) check(driver().find(&kernel, module_, name.c_str()));
    return kernel;
  }

  int capability_;
  CUmodule module_ = nullptr;  // stays loaded for the life of the process
  std::map<std::string, CUfunction> kernels_;
};

}  // namespace

std::string compile_kernels(int capability) {
  std::vector<const char*> names;
  std::vector<const char*> texts;
  for (const auto& [name, text] : kKernelSources) {
    names.push_back(name);
    texts.push_back(text);
  }
  nvrtcProgram created = nullptr;
  check(nvrtcCreateProgram(&created, "#include \"ops/kernels/gpu.cu\"\n", "gelato.cu", static_cast<int>(names.size()),
                           texts.data(), names.data()));
  const auto destroy = [](nvrtcProgram program) { nvrtcDestroyProgram(&program); };
  const std::unique_ptr<std::remove_pointer_t<nvrtcProgram>, decltype(destroy)> program(created);

  const std::string architecture = "--gpu-architecture=sm_" + std::to_string(capability);
  const std::array flags{architecture.c_str(), "--std=c++17"};
  size_t size = 0;
  if (nvrtcCompileProgram(program.get(), flags.size(), flags.data()) != NVRTC_SUCCESS) {
    check(nvrtcGetProgramLogSize(program.get(), &size));
    std::string log(size, '\0');
    check(nvrtcGetProgramLog(program.get(), log.data()));
    TORCH_CHECK(false, "the kernels do not compile for sm_", capability, ": ", log);
  }
  check(nvrtcGetCUBINSize(program.get(), &size));
  std::string code(size, '\0');
  check(nvrtcGetCUBIN(program.get(), code.data()));
  return code;
}

SharedLauncher make_launcher(int capability) { return std::make_shared<CudaLauncher>(capability); }

}  // namespace gelato::ops::cuda
