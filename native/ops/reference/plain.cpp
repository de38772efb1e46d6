#include "ops/reference/plain.h"

#include <ATen/ops/cat.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/silu.h>
#include <ATen/ops/zeros.h>

#include <vector>

#include "ops/device.h"

namespace gelato::ops::plain {
namespace {

// Rounds to the model's type where transformers does.
at::Tensor rms_norm(const at::Tensor& input, const NormWeight& norm) {
  const at::Tensor exact = input.to(at::kFloat);
  const at::Tensor scaled = exact.mul(exact.square().mean(-1, true).add_(norm.epsilon).rsqrt_());
  if (norm.zero_centered) return scaled.mul_(norm.weight.to(at::kFloat).add(1)).to(input.scalar_type());
  return scaled.to(input.scalar_type()).mul_(norm.weight);
}

at::Tensor rotate(const at::Tensor& heads, const Rotation& rotation) {
  const int64_t half = rotation.cos.size(1);
  const std::vector<at::Tensor> parts = heads.to(at::kFloat).tensor_split({half, 2 * half}, -1);
  const at::Tensor cos = rotation.cos.unsqueeze(1);
  const at::Tensor sin = rotation.sin.unsqueeze(1);
  return at::cat({parts[0].mul(cos).addcmul_(parts[1], sin, -1), parts[1].mul(cos).addcmul_(parts[0], sin), parts[2]},
                 -1)
      .to(heads.scalar_type());
}

}  // namespace

at::Tensor linear(const at::Tensor& input, const Matrix& weight, const at::Tensor& bias, Activation activation) {
  at::Tensor output = at::linear(input, weight.values, bias);
  if (activation == Activation::kNone) return output;
  return at::gelu_(output, activation == Activation::kGeluTanh ? "tanh" : "none");
}

at::Tensor add_rms_norm(const at::Tensor& hidden, const at::Tensor& delta, const NormWeight& norm) {
  if (delta.defined()) hidden.add_(delta);
  return rms_norm(hidden, norm);
}

at::Tensor add_layer_norm(const at::Tensor& hidden, const at::Tensor& delta, const at::Tensor& weight,
                          const at::Tensor& bias, double epsilon) {
  if (delta.defined()) hidden.add_(delta);
  return at::layer_norm(hidden, weight.sizes(), weight, bias, epsilon);
}

void place_heads(const at::Tensor& heads, const HeadTransform& transform, const at::Tensor& target) {
  at::Tensor placed = heads;
  if (transform.norm.weight.defined()) placed = rms_norm(placed, transform.norm);
  if (transform.rotation.cos.defined()) placed = rotate(placed, transform.rotation);
  if (transform.slots.defined()) {
    target.index_copy_(0, transform.slots, placed);
  } else {
    target.copy_(placed);
  }
}

at::Tensor swiglu(const at::Tensor& gate_up) {
  const std::vector<at::Tensor> halves = gate_up.chunk(2, -1);
  return at::silu(halves[0]).mul_(halves[1]);
}

Routing route(const at::Tensor& logits, int64_t choices) {
  const auto [weights, chosen] = logits.softmax(-1, at::kFloat).topk(choices);
  return {.experts = chosen, .weights = weights.div(weights.sum(-1, true)).to(logits.scalar_type())};
}

// An expert at a time, on its own tokens. It reads the routing on the host.
at::Tensor mix_experts(const at::Tensor& tokens, const Routing& routing, const Experts& experts) {
  const at::Tensor chosen = routing.experts.cpu().contiguous();
  std::vector<std::vector<int64_t>> choices(experts.down.size(0));
  for (int64_t choice = 0; choice < chosen.numel(); ++choice) {
    const int64_t expert = chosen.const_data_ptr<int64_t>()[choice] - experts.first;
    if (expert >= 0 && expert < std::ssize(choices)) choices[expert].push_back(choice);
  }
  const at::Tensor weights = routing.weights.reshape({-1, 1});
  const at::Tensor mixed = at::zeros(tokens.sizes(), tokens.options().dtype(at::kFloat));
  for (int64_t expert = 0; expert < std::ssize(choices); ++expert) {
    if (choices[expert].empty()) continue;
    const at::Tensor choice = upload(choices[expert], tokens.device());
    const at::Tensor rows = choice.floor_divide(chosen.size(1));
    const at::Tensor inner = swiglu(tokens.index_select(0, rows).mm(experts.gate_up[expert]));
    const at::Tensor output = inner.mm(experts.down[expert]);
    mixed.index_add_(0, rows, output.mul_(weights.index_select(0, choice)).to(at::kFloat));
  }
  return mixed.to(tokens.scalar_type());
}

Ops all() {
  return {.linear = linear,
          .add_rms_norm = add_rms_norm,
          .add_layer_norm = add_layer_norm,
          .place_heads = place_heads,
          .swiglu = swiglu,
          .attend = attend,
          .attend_patches = attend_patches,
          .merge_attention = merge_attention,
          .route = route,
          .mix_experts = mix_experts,
          .convolve = convolve,
          .delta_rule = delta_rule,
          .gated_rms_norm = gated_rms_norm};
}

}  // namespace gelato::ops::plain
