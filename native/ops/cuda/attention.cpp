#include <ATen/detail/CUDAHooksInterface.h>
#include <ATen/ops/_flash_attention_forward.h>
#include <ATen/ops/_scaled_dot_product_cudnn_attention.h>

#include <algorithm>

#include "ops/cuda/cuda_ops.h"

namespace gelato::ops::cuda {
namespace {

// Earlier versions have a bug at lengths that 128 does not divide.
constexpr int64_t kCudnnWithAnyLength = 91501;

Attended flash(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values, const Segments& segments,
               bool causal) {
  // It only bounds the grid, except that 1 selects a path for decoding with layouts of its own.
  const int64_t most_queries = std::max<int64_t>(2, segments.most_queries);
  const auto result = at::_flash_attention_forward(
      queries, keys, values, segments.query_starts, segments.key_starts, most_queries, segments.most_keys,
      /*dropout_p=*/0.0, causal, /*return_debug_mask=*/false, /*scale=*/std::nullopt, /*window_size_left=*/std::nullopt,
      /*window_size_right=*/std::nullopt, /*seqused_k=*/segments.key_counts);
  return {.values = std::get<0>(result), .log_sum_exp = std::get<1>(result).t()};
}

// cuDNN takes strides, so the heads stay where their projection put them. Its output is dense, in the queries' order.
Attended cudnn(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values, bool causal) {
  const auto batched = [](const at::Tensor& heads) { return heads.unsqueeze(0).transpose(1, 2); };
  const auto result = at::_scaled_dot_product_cudnn_attention(batched(queries), batched(keys), batched(values), {},
                                                              /*compute_log_sumexp=*/causal, /*dropout_p=*/0.0, causal);
  return {.values = std::get<0>(result).squeeze(0).transpose(0, 1),
          .log_sum_exp = causal ? std::get<1>(result).reshape({queries.size(1), queries.size(0)}).t() : at::Tensor()};
}

}  // namespace

AttentionKernels flash_and_cudnn() {
  const bool any_length = at::detail::getCUDAHooks().versionRuntimeCuDNN() >= kCudnnWithAnyLength;
  // A plan takes about 0.4 s. These lengths are those of a screenshot of 1920 × 1080.
  return {.packed_name = "flash",
          .packed = flash,
          .dense = {.name = "cuDNN", .attend = cudnn},
          .least_prefix = 2000,
          .least_patches = 8000,
          .patch_multiple = any_length ? 1 : AutotunedAttention::kTile,
          .least_keys_in_part = 256};
}

}  // namespace gelato::ops::cuda
