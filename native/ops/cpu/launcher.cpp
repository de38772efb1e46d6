#include <ATen/Parallel.h>

#include "ops/cpu/cpu_ops.h"

namespace gelato::ops::cpu {
namespace {

constexpr int64_t kItemsPerThread = 64;

class CpuLauncher : public Launcher {
 public:
  void launch(const RowKernel& kernel, at::ScalarType dtype) override {
    std::visit([&](const auto& known) { dtype == at::kFloat ? run<float>(known) : run<kernels::Bfloat16>(known); },
               kernel);
  }

  void launch(const kernels::GroupedMatmul& /*kernel*/, int64_t /*rows*/) override {
    TORCH_CHECK(false, "the grouped matmul needs tensor cores");
  }

  void launch(const ChunkKernel& /*kernel*/) override { TORCH_CHECK(false, "the chunked kernels need tensor cores"); }

 private:
  template <typename T, typename Kernel>
  static void run(const Kernel& kernel) {
    at::parallel_for(0, kernel.items, kItemsPerThread, [&](int64_t begin, int64_t end) {
      for (int64_t item = begin; item < end; ++item) kernel.template run<T>(kernels::SingleThread{}, item);
    });
  }
};

}  // namespace

SharedLauncher make_launcher() { return std::make_shared<CpuLauncher>(); }

}  // namespace gelato::ops::cpu
