#include "ops/selection/selection.h"

#include "ops/cpu/cpu_ops.h"
#include "ops/fused/fused.h"

#ifdef GELATO_CUDA
#include "ops/cuda/cuda_ops.h"
#endif

namespace gelato::ops {

std::vector<TunableOp> row_tunables(const SharedLauncher& launcher) {
  return {
      {"add_rms_norm", trials::add_rms_norm, {candidate("fused", &Ops::add_rms_norm, fused::add_rms_norm(launcher))}},
      {"place_heads", trials::place_heads, {candidate("fused", &Ops::place_heads, fused::place_heads(launcher))}},
      {"swiglu", trials::swiglu, {candidate("fused", &Ops::swiglu, fused::swiglu(launcher))}},
      {"merge_attention",
       trials::merge_attention,
       {candidate("fused", &Ops::merge_attention, fused::merge_attention(launcher))}}};
}

std::vector<TunableOp> gpu_row_tunables(const SharedLauncher& launcher) {
  std::vector<TunableOp> tunables = row_tunables(launcher);
  tunables.push_back({"add_layer_norm",
                      trials::add_layer_norm,
                      {candidate("fused", &Ops::add_layer_norm, fused::add_layer_norm(launcher))}});
  tunables.push_back({"route", trials::route, {candidate("fused", &Ops::route, fused::route(launcher))}});
  tunables.push_back({"convolve", trials::convolve, {candidate("fused", &Ops::convolve, fused::convolve(launcher))}});
  tunables.push_back({"gated_rms_norm",
                      trials::gated_rms_norm,
                      {candidate("fused", &Ops::gated_rms_norm, fused::gated_rms_norm(launcher))}});
  return tunables;
}

TunableOp epilogue_tunable() {
  return {"linear", trials::linear, {candidate(fused::kGeluEpilogue, &Ops::linear, fused::linear)}};
}

TunableOp delta_tunable(const SharedLauncher& launcher, bool tensor_cores) {
  TunableOp tunable{"delta_rule", trials::delta_rule, {}};
  if (tensor_cores) {
    tunable.candidates.push_back(candidate(fused::kDeltaChunks, &Ops::delta_rule, fused::delta_chunks(launcher)));
  }
  tunable.candidates.push_back(candidate(fused::kDeltaSteps, &Ops::delta_rule, fused::delta_steps(launcher)));
  return tunable;
}

std::vector<TunableOp> gpu_tunables([[maybe_unused]] const at::TensorOptions& options, Purpose purpose) {
#ifdef GELATO_CUDA
  if (options.device().is_cuda()) return cuda::tunables(options, purpose);
#endif
  return rehearsal_tunables(purpose);
}

CheckedOps select_ops(OpSet set, bool rehearses, const at::TensorOptions& options, const AllReduce& all_reduce) {
  if (set == OpSet::kPlain) return self_check({}, options);
  auto* select = rehearses ? rehearse : nullptr;
#ifdef GELATO_CUDA
  if (options.device().is_cuda()) select = cuda::select_for_gpu;
#endif
  if (select == nullptr) return self_check(cpu::tunables(options), options, all_reduce);
  CheckedOps checked = select(options, set == OpSet::kFlash ? Purpose::kFlashOnly : Purpose::kRun);
  if (set == OpSet::kEager) checked.ops.record = nullptr;
  return checked;
}

}  // namespace gelato::ops
