#include <ATen/detail/CUDAHooksInterface.h>
#include <ATen/ops/_flash_attention_forward.h>
#include <ATen/ops/_scaled_dot_product_cudnn_attention.h>

#include <algorithm>

#include "ops/cuda/cuda_ops.h"

namespace gelato::ops::cuda {
namespace {

// Earlier versions have a bug at lengths that 128 does not divide.
constexpr int64_t kCudnnWithAnyLength = 91501;
// By then flash attention has lost about half of the 0.4 s that a plan takes.
constexpr double kFlopsBeforePlan = 1.5e14;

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

// cuDNN takes strides, so the heads stay where their projection put them.
Attended cudnn(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values, bool causal) {
  const auto batched = [](const at::Tensor& heads) { return heads.unsqueeze(0).transpose(1, 2); };
  const auto result = at::_scaled_dot_product_cudnn_attention(batched(queries), batched(keys), batched(values), {},
                                                              /*compute_log_sumexp=*/causal, /*dropout_p=*/0.0, causal);
  return {.values = std::get<0>(result).squeeze(0).transpose(0, 1),
          .log_sum_exp = causal ? std::get<1>(result).reshape({queries.size(1), -1}).t() : at::Tensor()};
}

}  // namespace

AttentionKernels attention_kernels(int capability, Purpose purpose) {
  AttentionKernels kernels{.packed_name = "flash", .packed = flash, .least_keys_in_part = 256};
  if (purpose == Purpose::kFlashOnly) return kernels;
  // Before Hopper it has no instruction that flash attention lacks, and so does not repay its plans.
  if (capability < kHopper && purpose != Purpose::kBenchmark) return kernels;
  const bool any_length = at::detail::getCUDAHooks().versionRuntimeCuDNN() >= kCudnnWithAnyLength;
  // These lengths are those of a screenshot of 1920 × 1080.
  kernels.dense = DenseKernel{.name = "cuDNN",
                              .attend = cudnn,
                              .least_prefix = 2000,
                              .least_patches = 8000,
                              .patch_multiple = any_length ? 1 : AutotunedAttention::kTile,
                              .flops_before_plan = purpose == Purpose::kRun ? kFlopsBeforePlan : 0,
                              .timed = purpose == Purpose::kRun};
  return kernels;
}

}  // namespace gelato::ops::cuda
