#include <ATen/Parallel.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/ones.h>

#include <algorithm>

#include "ops/cpu/cpu_ops.h"
#include "ops/reference/plain.h"
#include "ops/selection/selection.h"

namespace gelato::ops::cpu {
namespace {

// The workloads have the real models' widths, and take a few milliseconds.
int64_t per_thread(int64_t count) { return count * at::get_num_threads(); }

Ops::Work linear_workload(const Ops& ops, const at::TensorOptions& options) {
  const at::Tensor input = at::ones({per_thread(192), 1152}, options);
  const Matrix weight = ops.pack_linear(at::ones({1152, 1152}, at::kBFloat16));
  return [=] { return ops.linear(input, weight, {}, Activation::kNone); };
}

Ops::Work expert_workload(const Ops& ops, const at::TensorOptions& options) {
  const at::Tensor tokens = at::ones({64, 2048}, options);
  const at::Tensor chosen = at::arange(per_thread(1), at::kLong).repeat({tokens.size(0), 1});
  const Routing routing{.experts = chosen, .weights = at::ones(chosen.sizes(), options)};
  const PackedExpert expert{.gate_up = ops.pack_expert(at::ones({768, 2048}, at::kBFloat16)),
                            .down = ops.pack_expert(at::ones({2048, 384}, at::kBFloat16))};
  const Experts experts{.packed = std::vector(chosen.size(1), expert)};
  return [=] { return ops.mix_experts(tokens, routing, experts); };
}

Ops::Work attention_workload(const Ops& ops, const at::TensorOptions& options) {
  const at::Tensor queries = at::ones({256, per_thread(2), 128}, options);
  const at::Tensor keys = at::ones({1024, per_thread(1), 128}, options);
  const Segments chunk({{.queries = 256, .first_key = 0, .keys = 1024}}, at::kCPU);
  return [=] { return ops.attend(queries, keys, keys, chunk, /*causal=*/true).values; };
}

Ops::Work patch_workload(const Ops& ops, const at::TensorOptions& options) {
  const at::Tensor heads = at::ones({1024, per_thread(1), 72}, options);
  const Segments whole({{.queries = 1024, .first_key = 0, .keys = 1024}}, at::kCPU);
  return [=] { return ops.attend_patches(heads, heads, heads, whole); };
}

}  // namespace

std::vector<TunableOp> kernel_tunables(const std::vector<const Kernels*>& sets) {
  const auto candidates = [&](void (*use)(const Kernels&, Ops&)) {
    std::vector<Candidate> all;
    all.reserve(sets.size());
    for (const Kernels* set : sets) all.push_back({set->name, [use, set](Ops& ops) { use(*set, ops); }});
    return all;
  };
  return {{"swiglu", trials::swiglu, candidates(use_swiglu)},
          {"linear", trials::linear, candidates(use_linear), linear_workload},
          {"mix_experts", trials::mix_experts, candidates(use_experts), expert_workload},
          {"attend", trials::attend, candidates(use_attention), attention_workload},
          {"attend_patches", trials::attend_patches, candidates(use_patch_attention), patch_workload},
          {"convolve", trials::convolve, candidates(use_convolve)},
          {"delta_rule", trials::delta_rule, candidates(use_delta_rule)},
          {"gated_rms_norm", trials::gated_rms_norm, candidates(use_gated_rms_norm)}};
}

std::vector<TunableOp> tunables(const at::TensorOptions& options) {
  std::vector<TunableOp> all = row_tunables(make_launcher());
  std::erase_if(all, [](const TunableOp& tunable) { return tunable.op == "swiglu"; });  // that one's exp is scalar
  std::ranges::move(kernel_tunables(supported_kernels(options.dtype().toScalarType())), std::back_inserter(all));
  if (options.dtype() != at::kBFloat16 || !onednn_has_bfloat16()) return all;

  // Not for the experts: oneDNN generates code for each new number of rows.
  const auto offer = [&](const char* op, const Candidate& rival) {
    std::ranges::find(all, op, &TunableOp::op)->candidates.push_back(rival);
  };
  offer("linear", {"oneDNN", use_onednn_linear});
  offer("attend", candidate("libtorch", &Ops::attend, plain::attend));
  offer("attend_patches", candidate("libtorch", &Ops::attend_patches, plain::attend_patches));
  return all;
}

}  // namespace gelato::ops::cpu
