#include "ops/selection.h"

#include <c10/cuda/CUDAException.h>
#include <cuda_runtime_api.h>

#include <algorithm>

#include "ops/cuda/cuda_ops.h"
#include "ops/fused.h"

namespace gelato::ops::cuda {
namespace {

constexpr int kAmpere = 80;

int capability_of(at::Device device) {
  cudaDeviceProp properties{};
  C10_CUDA_CHECK(cudaGetDeviceProperties(&properties, device.index()));
  return (properties.major * 10) + properties.minor;
}

Contest expert_contest(const SharedLauncher& launcher, int capability) {
  Contest contest{"mix_experts", trials::mix_experts, {}};
  // Elsewhere libtorch's copies the group sizes to the host, or may trap, which would spoil the whole context.
  if (capability == 90 || capability == 100) {
    contest.candidates.push_back(candidate("libtorch's grouped product", &Ops::mix_experts,
                                           fused::mix_experts(launcher, fused::libtorch_grouped_product())));
  }
  contest.candidates.push_back(candidate("our grouped product", &Ops::mix_experts,
                                         fused::mix_experts(launcher, fused::own_grouped_product(launcher))));
  return contest;
}

}  // namespace

CheckedOps select_for_gpu(const at::TensorOptions& options) {
  const int capability = capability_of(options.device());
  if (capability < kAmpere) return self_check({}, options);
  const SharedLauncher launcher = make_launcher(capability);
  std::vector<Contest> contests = row_contests(launcher);
  if (options.dtype() != at::kBFloat16) return self_check(contests, options);

  contests.push_back(
      {"attend",
       trials::attend,
       {candidate("flash with split keys", &Ops::attend, fused::with_folded_groups(flash_attention(true), true)),
        candidate("flash", &Ops::attend, fused::with_folded_groups(flash_attention(false), false))}});
  contests.push_back({"attend_patches",
                      trials::attend_patches,
                      {candidate("the faster of cuDNN and flash", &Ops::attend_patches, timed_patch_attention()),
                       candidate("flash", &Ops::attend_patches, flash_patch_attention())}});
  contests.push_back(expert_contest(launcher, capability));
  CheckedOps checked = self_check(contests, options);

  // The plain twins of these two read the batch on the host, which a graph would not repeat.
  const bool reads_on_host = std::ranges::any_of(checked.choices, [](const OpChoice& choice) {
    return choice.chosen == "plain" && (choice.op == "attend" || choice.op == "mix_experts");
  });
  if (!reads_on_host) checked.ops.record = record_graph;
  return checked;
}

}  // namespace gelato::ops::cuda
