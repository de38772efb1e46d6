#include "ops/fused/fused.h"

#include <ATen/ops/_addmm_activation.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>

#include "ops/operands.h"
#include "ops/reference/plain.h"

namespace gelato::ops::fused {

using kernels::kPack;

at::Tensor linear(const at::Tensor& input, const Matrix& weight, const at::Tensor& bias, Activation activation) {
  // libtorch's epilogue is cuBLASLt's tanh GELU on a GPU, and the exact one on a CPU.
  const Activation in_epilogue = input.is_cpu() ? Activation::kGelu : Activation::kGeluTanh;
  const bool fits = activation == in_epilogue && bias.defined() && input.dim() == 2;
  kernel_log::ran("linear", fits ? kGeluEpilogue : "plain");
  if (!fits) return plain::linear(input, weight, bias, activation);
  return at::_addmm_activation(bias, input, weight.values.t(), /*beta=*/1, /*alpha=*/1, /*use_gelu=*/true);
}

decltype(Ops::add_rms_norm) add_rms_norm(const SharedLauncher& launcher) {
  return [launcher](const at::Tensor& hidden, const at::Tensor& delta, const NormWeight& norm) {
    if (falls_back("add_rms_norm", dense({hidden, delta, norm.weight}))) {
      return plain::add_rms_norm(hidden, delta, norm);
    }
    const at::Tensor output = at::empty_like(hidden);
    launcher->launch(kernels::AddRmsNorm{.items = hidden.size(0),
                                         .width = hidden.size(1),
                                         .hidden = address(hidden),
                                         .delta = address(delta),
                                         .norm = norm_operand(norm),
                                         .output = address(output)},
                     hidden.scalar_type());
    return output;
  };
}

decltype(Ops::add_layer_norm) add_layer_norm(const SharedLauncher& launcher) {
  return [launcher](const at::Tensor& hidden, const at::Tensor& delta, const at::Tensor& weight, const at::Tensor& bias,
                    double epsilon) {
    if (falls_back("add_layer_norm", dense({hidden, delta, weight, bias}))) {
      return plain::add_layer_norm(hidden, delta, weight, bias, epsilon);
    }
    const at::Tensor output = at::empty_like(hidden);
    launcher->launch(kernels::AddLayerNorm{.items = hidden.size(0),
                                           .width = hidden.size(1),
                                           .hidden = address(hidden),
                                           .delta = address(delta),
                                           .weight = address(weight),
                                           .bias = address(bias),
                                           .output = address(output),
                                           .epsilon = static_cast<float>(epsilon)},
                     hidden.scalar_type());
    return output;
  };
}

decltype(Ops::place_heads) place_heads(const SharedLauncher& launcher) {
  return [launcher](const at::Tensor& heads, const HeadTransform& transform, const at::Tensor& target) {
    const Rotation& rotation = transform.rotation;
    const bool fits = heads.size(2) % (int64_t{2} * kPack) == 0 && in_packs({heads, target}) &&
                      dense({transform.norm.weight, rotation.cos, rotation.sin});
    if (falls_back("place_heads", fits)) {
      plain::place_heads(heads, transform, target);
      return;
    }
    const at::Tensor slots = transform.slots.defined() ? transform.slots.contiguous() : at::Tensor();
    launcher->launch(kernels::PlaceHeads{.items = heads.size(0) * heads.size(1),
                                         .heads = heads.size(1),
                                         .head_size = heads.size(2),
                                         .source = address(heads),
                                         .source_stride = heads.stride(0),
                                         .target = address(target),
                                         .target_stride = target.stride(0),
                                         .norm = norm_operand(transform.norm),
                                         .pairs = rotation.cos.defined() ? rotation.cos.size(1) : 0,
                                         .cos = static_cast<const float*>(address(rotation.cos)),
                                         .sin = static_cast<const float*>(address(rotation.sin)),
                                         .slots = static_cast<const int64_t*>(address(slots))},
                     heads.scalar_type());
  };
}

at::Tensor swiglu_rows(Launcher& launcher, const at::Tensor& gate_up, const int* computed) {
  const int64_t width = gate_up.size(1) / 2;
  if (falls_back("swiglu", width % kPack == 0 && dense({gate_up}))) return plain::swiglu(gate_up);
  const at::Tensor output = at::empty({gate_up.size(0), width}, gate_up.options());
  launcher.launch(kernels::SwiGlu{.items = gate_up.size(0) * kernels::pieces_in(width),
                                  .width = width,
                                  .gate_up = address(gate_up),
                                  .computed = computed,
                                  .output = address(output)},
                  gate_up.scalar_type());
  return output;
}

decltype(Ops::swiglu) swiglu(const SharedLauncher& launcher) {
  return [launcher](const at::Tensor& gate_up) { return swiglu_rows(*launcher, gate_up, nullptr); };
}

decltype(Ops::merge_attention) merge_attention(const SharedLauncher& launcher) {
  return [launcher](const Attended& into, const Attended& other) {
    if (falls_back("merge_attention", dense({into.values, other.values}))) {
      plain::merge_attention(into, other);
      return;
    }
    const at::Tensor lead = other.log_sum_exp.sub(into.log_sum_exp).contiguous();
    launcher->launch(kernels::MergeAttention{.items = lead.numel(),
                                             .head_size = into.values.size(2),
                                             .values = address(into.values),
                                             .other_values = address(other.values),
                                             .lead = lead.const_data_ptr<float>()},
                     into.values.scalar_type());
  };
}

}  // namespace gelato::ops::fused
