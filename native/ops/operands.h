#pragma once

#include <ATen/core/Tensor.h>

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include "ops/kernel_log.h"
#include "ops/kernels/values.h"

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

// Returns whether `op` must go to its reference op, and logs which of the two runs.
inline bool falls_back(std::string_view op, bool kernel_fits) {
  kernel_log::ran(op, kernel_fits ? "fused" : "plain");
  return !kernel_fits;
}

}  // namespace gelato::ops::fused
