#include "ops/selection.h"

#include "ops/cpu/cpu_ops.h"
#include "ops/fused.h"
#include "ops/plain.h"

#ifdef GELATO_CUDA
#include "ops/cuda/cuda_ops.h"
#endif

namespace gelato::ops {
namespace {

CheckedOps rehearse(const at::TensorOptions& options) {
  const SharedLauncher launcher = cpu::make_launcher();
  std::vector<Contest> contests = row_contests(launcher);
  contests.push_back({"mix_experts",
                      trials::mix_experts,
                      {candidate("libtorch's grouped product", &Ops::mix_experts,
                                 fused::mix_experts(launcher, fused::libtorch_grouped_product()))}});
  contests.push_back({"attend",
                      trials::attend,
                      {candidate("folded groups", &Ops::attend, fused::with_folded_groups(plain::attend, false))}});
  CheckedOps checked = self_check(contests, options);
  checked.ops.record = [](const Ops::Work& work) { return work; };
  return checked;
}

}  // namespace

std::vector<Contest> row_contests(const SharedLauncher& launcher) {
  return {
      {"add_rms_norm", trials::add_rms_norm, {candidate("fused", &Ops::add_rms_norm, fused::add_rms_norm(launcher))}},
      {"place_heads", trials::place_heads, {candidate("fused", &Ops::place_heads, fused::place_heads(launcher))}},
      {"swiglu", trials::swiglu, {candidate("fused", &Ops::swiglu, fused::swiglu(launcher))}},
      {"merge_attention",
       trials::merge_attention,
       {candidate("fused", &Ops::merge_attention, fused::merge_attention(launcher))}}};
}

CheckedOps select_ops(OpSet set, const at::TensorOptions& options, const AllReduce& all_reduce) {
  if (set == OpSet::kPlain) return self_check({}, options);
#ifdef GELATO_CUDA
  if (options.device().is_cuda()) {
    CheckedOps checked = cuda::select_for_gpu(options);
    if (set == OpSet::kEager) checked.ops.record = nullptr;
    return checked;
  }
#endif
  return set == OpSet::kRehearsal ? rehearse(options) : self_check(cpu::contests(options), options, all_reduce);
}

}  // namespace gelato::ops
