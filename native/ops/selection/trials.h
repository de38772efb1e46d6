#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

#include "ops/ops.h"

// Each trial runs one op of `ops` on fixed, awkward inputs and returns all that it wrote. The self-check compares
// that with what the reference op writes.
namespace gelato::ops::trials {

using Outputs = std::vector<at::Tensor>;
using Trial = Outputs (*)(const Ops& ops, const at::TensorOptions& options);

Outputs add_rms_norm(const Ops& ops, const at::TensorOptions& options);
Outputs add_layer_norm(const Ops& ops, const at::TensorOptions& options);
Outputs place_heads(const Ops& ops, const at::TensorOptions& options);
Outputs swiglu(const Ops& ops, const at::TensorOptions& options);
Outputs attend(const Ops& ops, const at::TensorOptions& options);
Outputs attend_patches(const Ops& ops, const at::TensorOptions& options);
Outputs merge_attention(const Ops& ops, const at::TensorOptions& options);
Outputs route(const Ops& ops, const at::TensorOptions& options);
Outputs mix_experts(const Ops& ops, const at::TensorOptions& options);
Outputs linear(const Ops& ops, const at::TensorOptions& options);
Outputs convolve(const Ops& ops, const at::TensorOptions& options);
Outputs delta_rule(const Ops& ops, const at::TensorOptions& options);
Outputs gated_rms_norm(const Ops& ops, const at::TensorOptions& options);

}  // namespace gelato::ops::trials
