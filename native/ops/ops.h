#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <vector>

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

// An [outputs, inputs] weight. `values` is that tensor, unless an op has packed it into a layout of its own.
struct Matrix {
  at::Tensor values;
  int64_t outputs = 0;
  int64_t inputs = 0;

  static Matrix unpacked(const at::Tensor& weight) {
    return {.values = weight, .outputs = weight.size(0), .inputs = weight.size(1)};
  }
};

enum class Activation : uint8_t { kNone, kGelu, kGeluTanh };

struct PackedExpert {
  Matrix gate_up;
  Matrix down;
};

// The experts that this rank holds, numbered from `first`.
struct Experts {
  at::Tensor gate_up;  // [experts, hidden, 2 * inner]
  at::Tensor down;     // [experts, inner, hidden]
  int64_t first = 0;
  std::vector<PackedExpert> packed;  // in place of the two tensors, where `pack_expert` is set
};

// The operations that can have more than one implementation. Layers call them through this table.
struct Ops {
  using Work = std::function<at::Tensor()>;
  using Pack = std::function<Matrix(const at::Tensor& weight)>;

  // Copy a weight into the layout that `linear` or `mix_experts` reads; unset where that is the plain one. The weight
  // has any strides, and the model's type or bfloat16.
  Pack pack_linear;
  Pack pack_expert;

  std::function<at::Tensor(const at::Tensor& input, const Matrix& weight, const at::Tensor& bias,
                           Activation activation)>
      linear;

  // Adds `delta`, if defined, to `hidden` in place, and returns the RMS norm of the sum.
  std::function<at::Tensor(const at::Tensor& hidden, const at::Tensor& delta, const at::Tensor& weight, double epsilon)>
      add_rms_norm;

  // The same with a layer norm.
  std::function<at::Tensor(const at::Tensor& hidden, const at::Tensor& delta, const at::Tensor& weight,
                           const at::Tensor& bias, double epsilon)>
      add_layer_norm;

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

  // Each token's `choices` best experts, with their probabilities scaled to a sum of one. Ties may go either way.
  std::function<Routing(const at::Tensor& logits, int64_t choices)> route;

  // The weighted sum of each token's experts, leaving out those of other ranks.
  std::function<at::Tensor(const at::Tensor& tokens, const Routing& routing, const Experts& experts)> mix_experts;

  // Returns what repeats `work` on the same tensors, as a CUDA graph. Unset where that cannot be done.
  std::function<Work(const Work& work)> record;

  // Whether the next screenshots are worth uploading while a step runs.
  bool stages_uploads = false;
};

}  // namespace gelato::ops
