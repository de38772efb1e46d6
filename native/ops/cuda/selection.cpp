#include "ops/selection/selection.h"

#include <c10/cuda/CUDAException.h>
#include <cuda_runtime_api.h>

#include <algorithm>

#include "ops/cuda/cuda_ops.h"
#include "ops/fused/fused.h"
#include "ops/selection/model_work.h"

namespace gelato::ops::cuda {
namespace {

int capability_of(at::Device device) {
  cudaDeviceProp properties{};
  C10_CUDA_CHECK(cudaGetDeviceProperties(&properties, device.index()));
  return (properties.major * 10) + properties.minor;
}

// A quarter of Gelato-30B-A3B's experts, each with as many rows as in a full batch.
Ops::Work expert_workload(const Ops& ops, const at::TensorOptions& options) {
  const ModelShape shape{
      .tokens = 2048, .hidden_size = 2048, .experts = 32, .experts_per_token = 8, .expert_inner_size = 768};
  return model_work("mix_experts", ops, shape, options).front().work;
}

// Ours gathers its own rows, but libtorch's has the H100's faster instructions, so where both can run they are timed.
TunableOp expert_tunable(const SharedLauncher& launcher, int capability) {
  TunableOp tunable{"mix_experts", trials::mix_experts, {}, expert_workload};
  // Elsewhere libtorch's copies the group sizes to the host, or may trap, which would spoil the whole context.
  if (capability == 90 || capability == 100) {
    tunable.candidates.push_back(candidate(fused::kLibtorchGroupedMatmul, &Ops::mix_experts,
                                           fused::mix_experts(launcher, fused::libtorch_grouped_matmul(launcher))));
  }
  tunable.candidates.push_back(candidate(fused::kOwnGroupedMatmul, &Ops::mix_experts,
                                         fused::mix_experts(launcher, fused::own_grouped_matmul(launcher))));
  return tunable;
}

}  // namespace

std::vector<TunableOp> tunables(const at::TensorOptions& options, Purpose purpose) {
  const int capability = capability_of(options.device());
  if (capability < kAmpere) return {};
  const SharedLauncher launcher = make_launcher(capability);
  std::vector<TunableOp> all = gpu_row_tunables(launcher);
  all.push_back(delta_tunable(launcher, /*tensor_cores=*/options.dtype() == at::kBFloat16));
  if (options.dtype() != at::kBFloat16) return all;

  std::ranges::move(attention_tunables(launcher, attention_kernels(capability, purpose)), std::back_inserter(all));
  all.push_back(epilogue_tunable());
  all.push_back(expert_tunable(launcher, capability));
  return all;
}

CheckedOps select_for_gpu(const at::TensorOptions& options, Purpose purpose) {
  CheckedOps checked = self_check(tunables(options, purpose), options);
  checked.ops.stages_uploads = true;
  // The reference ops of these read the batch on the host, which a graph would not repeat.
  const auto on_device = [&](const char* op) {
    const auto choice = std::ranges::find(checked.choices, op, &OpChoice::op);
    return choice != checked.choices.end() && choice->chosen != "plain";
  };
  if (on_device("attend") && on_device("mix_experts")) checked.ops.record = record_graph;
  checked.ops.records_states = on_device("convolve") && on_device("delta_rule");
  return checked;
}

}  // namespace gelato::ops::cuda
