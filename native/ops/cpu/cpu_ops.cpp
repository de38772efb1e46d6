#include "ops/cpu/cpu_ops.h"

#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/linear.h>

#include <algorithm>
#include <atomic>

#include "ops/cpu/panel_product.h"
#include "ops/plain.h"

namespace gelato::ops::cpu {
namespace {

constexpr int64_t kItemsPerThread = 64;
constexpr int64_t kProductsPerThread = 1 << 16;

class CpuLauncher : public Launcher {
 public:
  void launch(const RowKernel& kernel, at::ScalarType dtype) override {
    std::visit([&](const auto& known) { dtype == at::kFloat ? run<float>(known) : run<kernels::Bfloat16>(known); },
               kernel);
  }

  void launch(const kernels::GroupedProduct& /*kernel*/, int64_t /*rows*/) override {
    TORCH_CHECK(false, "the grouped product needs tensor cores");
  }

 private:
  template <typename T, typename Kernel>
  static void run(const Kernel& kernel) {
    at::parallel_for(0, kernel.items, kItemsPerThread, [&](int64_t begin, int64_t end) {
      for (int64_t item = begin; item < end; ++item) kernel.template run<T>(kernels::Solo{}, item);
    });
  }
};

bool in_panels(const at::Tensor& weight) { return weight.size(0) % kPanel == 0; }

void arrange(const at::Tensor& weight) {
  if (!in_panels(weight)) return;
  const at::Tensor panels = weight.unflatten(0, {-1, kPanel}).transpose(1, 2);
  const at::Tensor arranged = at::empty(panels.sizes(), weight.options()).copy_(panels);
  weight.as_strided(arranged.sizes(), arranged.strides()).copy_(arranged);
}

at::Tensor linear(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias) {
  if (!in_panels(weight)) return at::linear(input, weight, bias);
  TORCH_CHECK(input.dim() == 2 && input.size(1) == weight.size(1), "linear: ", input.sizes(), " by ", weight.sizes());
  const at::Tensor dense = input.contiguous();
  const int64_t rows = input.size(0);
  const at::Tensor output = at::empty({rows, weight.size(0)}, input.options());
  const PanelProduct product{.input = dense.const_data_ptr<float>(),
                             .panels = weight.const_data_ptr<float>(),
                             .bias = bias.defined() ? bias.const_data_ptr<float>() : nullptr,
                             .output = output.mutable_data_ptr<float>(),
                             .inputs = weight.size(1),
                             .outputs = weight.size(0)};

  // Threads take blocks of rows. Where those are too few to share out evenly, they divide the panels as well.
  const int64_t threads = std::clamp<int64_t>(rows * weight.numel() / kProductsPerThread, 1, at::get_num_threads());
  const int64_t blocks = (rows + kBlockRows - 1) / kBlockRows;
  const int64_t shares = blocks >= 8 * threads ? 1 : threads;
  const int64_t panels = product.outputs / kPanel;
  std::atomic<int64_t> next = 0;
  at::parallel_for(0, threads, 1, [&](int64_t /*begin*/, int64_t /*end*/) {
    for (int64_t task = next++; task < blocks * shares; task = next++) {
      const int64_t block = task / shares;
      const int64_t share = task % shares;
      const int64_t first_row = rows * block / blocks;
      product.run(first_row, (rows * (block + 1) / blocks) - first_row, panels * share / shares,
                  panels * (share + 1) / shares);
    }
  });
  return output;
}

}  // namespace

SharedLauncher make_launcher() { return std::make_shared<CpuLauncher>(); }

void use_panels(Ops& ops) {
  ops.arrange = arrange;
  ops.linear = linear;
  ops.mix_experts = [](const at::Tensor& tokens, const Routing& routing, const Experts& experts) {
    return plain::mix_experts_by(linear, tokens, routing, experts);
  };
}

}  // namespace gelato::ops::cpu
