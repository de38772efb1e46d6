#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <vector>

#include "ops/segments.h"
#include "ops/state_segments.h"

namespace gelato::ops {

struct Attended {
  at::Tensor values;       // [rows, heads, head size]
  at::Tensor log_sum_exp;  // [rows, heads], float32
};

// Both [rows, turned size / 2], float32. The rest of a head, if there is any, is left as it is.
struct Rotation {
  at::Tensor cos;
  at::Tensor sin;
};

// Of an RMS norm.
struct NormWeight {
  at::Tensor weight;
  double epsilon = 0;
  bool zero_centered = false;  // it multiplies by 1 + weight, in float32
};

// What happens to attention heads between their projection and their use. Every step is optional.
struct HeadTransform {
  NormWeight norm;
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

// Lays a weight out as a kernel reads it, part by part.
struct Packer {
  // How many values hold a weight of this shape.
  std::function<int64_t(int64_t outputs, int64_t inputs)> size;
  // `part` is [outputs, inputs], of the matrix's type, with any strides. Threads may fill different parts at once.
  std::function<void(const Matrix& matrix, int64_t first_output, int64_t first_input, const at::Tensor& part)> fill;
  // If set, it makes the final values of those that were filled.
  std::function<at::Tensor(const Matrix& filled)> convert;

  explicit operator bool() const { return static_cast<bool>(fill); }

  // All of `weight` at once.
  Matrix operator()(const at::Tensor& weight) const {
    Matrix matrix = Matrix::unpacked(weight);
    matrix.values = weight.new_empty({size(matrix.outputs, matrix.inputs)});
    fill(matrix, 0, 0, weight);
    if (convert) matrix.values = convert(matrix);
    return matrix;
  }
};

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

struct DeltaInput {
  at::Tensor heads;  // [rows, all the queries, then the keys, then the values]
  at::Tensor gates;  // [rows, b for each value head, then a]
  at::Tensor a_log;  // both [value heads], float32
  at::Tensor dt_bias;
  int64_t key_heads = 0;
};

// The operations that can have more than one implementation. Layers call them through this table.
struct Ops {
  using Work = std::function<at::Tensor()>;

  // For the layouts that `linear` and `mix_experts` read; unset where that is the plain one. A weight has the model's
  // type or bfloat16.
  Packer pack_linear;
  Packer pack_expert;

  std::function<at::Tensor(const at::Tensor& input, const Matrix& weight, const at::Tensor& bias,
                           Activation activation)>
      linear;

  // Adds `delta`, if defined, to `hidden` in place, and returns the RMS norm of the sum.
  std::function<at::Tensor(const at::Tensor& hidden, const at::Tensor& delta, const NormWeight& norm)> add_rms_norm;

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

  // SiLU of a causal depthwise convolution, into the segments' rows of `output`. `weight` is [4, channels], and
  // `states` is [slots, 3, channels]: each sequence's latest inputs.
  std::function<void(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& states,
                     const StateSegments& segments, const at::Tensor& output)>
      convolve;

  // The gated delta rule, into the segments' rows of `output`, [rows, value heads, value size]. `states` is
  // [slots, value heads, key size, value size], in float32. With q and k of length one, beta = sigmoid(b) and
  // g = -exp(a_log) softplus(a + dt_bias), a token does S *= exp(g), S += kᵀ beta (v - k S), o = q S / sqrt(key size).
  std::function<void(const DeltaInput& input, const at::Tensor& states, const StateSegments& segments,
                     const at::Tensor& output)>
      delta_rule;

  // Turns each head of `values` into its RMS norm times silu(gates). Both are [rows, heads, head size].
  std::function<void(const at::Tensor& values, const at::Tensor& gates, const NormWeight& norm)> gated_rms_norm;

  // Returns what repeats `work` on the same tensors, as a CUDA graph. Unset where that cannot be done.
  std::function<Work(const Work& work)> record;

  // Whether a recording would follow the slots of recurrent states, which the reference ops read on the host.
  bool records_states = false;

  // Whether the next screenshots are worth uploading while a step runs.
  bool stages_uploads = false;
};

}  // namespace gelato::ops
