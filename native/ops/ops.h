#pragma once

#include <ATen/core/Tensor.h>

#include <functional>

#include "ops/segments.h"

namespace gelato::ops {

struct Attended {
  at::Tensor values;       // [rows, heads, head size]
  at::Tensor log_sum_exp;  // [rows, heads], float32
};

// Both [rows, head size / 2], float32.
struct Rotation {
  at::Tensor cos;
  at::Tensor sin;
};

// What happens to attention heads between their projection and their use. Every step is optional.
struct HeadTransform {
  at::Tensor norm_weight;
  double epsilon = 0;
  Rotation rotation;
  at::Tensor slots;  // the row of the target for each row
};

// Both [tokens, experts per token].
struct Routing {
  at::Tensor experts;
  at::Tensor weights;
};

// The experts that this rank holds, numbered from `first`.
struct Experts {
  at::Tensor gate_up;  // [experts, hidden, 2 * inner]
  at::Tensor down;     // [experts, inner, hidden]
  int64_t first = 0;
};

// The operations that can have more than one implementation. Layers call them through this table.
struct Ops {
  using Work = std::function<at::Tensor()>;

  // Reorders the memory of a loaded [outputs, inputs] matrix as `linear` and `mix_experts` want it. Nothing else can
  // read it afterwards.
  std::function<void(const at::Tensor& weight)> arrange;

  std::function<at::Tensor(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& bias)> linear;

  // Adds `delta`, if defined, to `hidden` in place, and returns the RMS norm of the sum.
  std::function<at::Tensor(const at::Tensor& hidden, const at::Tensor& delta, const at::Tensor& weight, double epsilon)>
      add_rms_norm;

  // `heads` is [rows, heads, head size], and may be `target` itself.
  std::function<void(const at::Tensor& heads, const HeadTransform& transform, const at::Tensor& target)> place_heads;

  // silu(left half) * right half.
  std::function<at::Tensor(const at::Tensor& gate_up)> swiglu;

  // Packed attention with grouped heads. A causal segment's last query sees its last key.
  std::function<Attended(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                         const Segments& segments, bool causal)>
      attend;

  // The vision tower's attention, within each window.
  std::function<at::Tensor(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                           const Segments& windows)>
      attend_patches;

  // Turns the values of `into` into attention over its own keys and those of `other`.
  std::function<void(const Attended& into, const Attended& other)> merge_attention;

  // The weighted sum of each token's experts, leaving out those of other ranks.
  std::function<at::Tensor(const at::Tensor& tokens, const Routing& routing, const Experts& experts)> mix_experts;

  // Returns what repeats `work` on the same tensors, as a CUDA graph. Unset where that cannot be done.
  std::function<Work(const Work& work)> record;
};

}  // namespace gelato::ops
