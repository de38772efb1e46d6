#pragma once

#include <ATen/core/Tensor.h>

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "ops/kernel_log.h"
#include "ops/kernels/recurrence.h"
#include "ops/ops.h"

// What our kernels ask of the tensors that they are given.
namespace gelato::ops::fused {

inline void* address(const at::Tensor& tensor) { return tensor.defined() ? tensor.data_ptr() : nullptr; }

// Whether each tensor that is defined has rows that are dense, and start and end on a whole pack.
inline bool in_packs(std::initializer_list<at::Tensor> tensors) {
  using kernels::kPack;
  return std::ranges::all_of(tensors, [](const at::Tensor& tensor) {
    if (!tensor.defined()) return true;
    const bool rows_fit = tensor.dim() == 1 || (tensor.select(0, 0).is_contiguous() && tensor.stride(0) % kPack == 0);
    return rows_fit && tensor.size(-1) % kPack == 0 && tensor.storage_offset() % kPack == 0;
  });
}

inline bool dense(std::initializer_list<at::Tensor> tensors) {
  return in_packs(tensors) && std::ranges::all_of(tensors, [](const at::Tensor& tensor) {
           return !tensor.defined() || tensor.is_contiguous();
         });
}

inline kernels::NormWeight norm_operand(const NormWeight& norm) {
  return {
      .weight = address(norm.weight), .epsilon = static_cast<float>(norm.epsilon), .zero_centered = norm.zero_centered};
}

inline kernels::Sequences sequences_of(const StateSegments& segments) {
  return {.segments = static_cast<const kernels::Sequences::Segment*>(address(segments.table)),
          .count = std::ssize(segments.list)};
}

inline kernels::DeltaOperands delta_operands(const DeltaInput& input, const at::Tensor& states,
                                             const StateSegments& segments, const at::Tensor& output) {
  TORCH_CHECK(dense({input.heads, states, output}) && input.gates.is_contiguous(), "delta_rule: cannot take ",
              input.heads.sizes(), " with states of ", states.sizes());
  return {.sequences = sequences_of(segments),
          .key_heads = input.key_heads,
          .value_heads = states.size(1),
          .key_size = states.size(2),
          .value_size = states.size(3),
          .heads = address(input.heads),
          .gates = address(input.gates),
          .a_log = input.a_log.const_data_ptr<float>(),
          .dt_bias = input.dt_bias.const_data_ptr<float>(),
          .states = states.mutable_data_ptr<float>(),
          .output = address(output)};
}

// Returns whether `op` must go to its reference op, and logs which of the two runs.
inline bool falls_back(std::string_view op, bool kernel_fits) {
  kernel_log::ran(op, kernel_fits ? "fused" : "plain");
  return !kernel_fits;
}

}  // namespace gelato::ops::fused
