#include <nvrtc.h>

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "ops/cuda/cuda_ops.h"
#include "ops/cuda/module.h"

namespace gelato::ops::cuda {
namespace {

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
    if (!module_) module_.emplace(compile_kernels(capability_));
    module_->launch(name, grid, argument);
  }

  int capability_;
  std::optional<Module> module_;
};

}  // namespace

std::string compile_kernels(int capability) {
  int count = 0;
  nvrtcGetNumSupportedArchs(&count);
  std::vector<int> known(count);
  nvrtcGetSupportedArchs(known.data());
  std::erase_if(known, [&](int other) { return other > capability; });
  // A card that is newer than NVRTC gets PTX, which its driver compiles.
  const int nearest = known.empty() ? capability : std::ranges::max(known);
  return compile("#include \"ops/kernels/gpu.cu\"\n",
                 (nearest == capability ? "sm_" : "compute_") + std::to_string(nearest));
}

SharedLauncher make_launcher(int capability) { return std::make_shared<CudaLauncher>(capability); }

}  // namespace gelato::ops::cuda
