#pragma once

#include "ops/ops.h"

// The reference ops: ordinary ATen, right on any device.
namespace gelato::ops::plain {

at::Tensor linear(const at::Tensor& input, const Matrix& weight, const at::Tensor& bias, Activation activation);
at::Tensor add_rms_norm(const at::Tensor& hidden, const at::Tensor& delta, const NormWeight& norm);
at::Tensor add_layer_norm(const at::Tensor& hidden, const at::Tensor& delta, const at::Tensor& weight,
                          const at::Tensor& bias, double epsilon);
void place_heads(const at::Tensor& heads, const HeadTransform& transform, const at::Tensor& target);
at::Tensor swiglu(const at::Tensor& gate_up);

Attended attend(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values, const Segments& segments,
                bool causal);
at::Tensor attend_patches(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                          const Segments& windows);
void merge_attention(const Attended& into, const Attended& other);

Routing route(const at::Tensor& logits, int64_t choices);
at::Tensor mix_experts(const at::Tensor& tokens, const Routing& routing, const Experts& experts);

void convolve(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& states,
              const StateSegments& segments, const at::Tensor& output);
void delta_rule(const DeltaInput& input, const at::Tensor& states, const StateSegments& segments,
                const at::Tensor& output);
void gated_rms_norm(const at::Tensor& values, const at::Tensor& gates, const NormWeight& norm);

Ops all();

}  // namespace gelato::ops::plain
