#include <ATen/detail/CUDAHooksInterface.h>
#include <ATen/ops/_flash_attention_forward.h>
#include <ATen/ops/_scaled_dot_product_cudnn_attention.h>

#include <algorithm>
#include <map>
#include <memory>

#include "ops/cuda/cuda_ops.h"
#include "ops/device.h"
#include "ops/moment.h"
#include "ops/plain.h"

namespace gelato::ops::cuda {
namespace {

// cuDNN builds a plan for every new length, in about 0.4 s, which only large screenshots repay.
constexpr int64_t kLeastPatchesForCudnn = 8000;
// Earlier versions have a bug at lengths that 128 does not divide.
constexpr int64_t kCudnnWithAnyLength = 91501;

Attended flash(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values, const Segments& segments,
               bool causal, bool split_keys) {
  if (queries.size(2) % 8 != 0) return plain::attend(queries, keys, values, segments, causal);
  // `most_queries` only bounds the grid, except that 1 selects the path for decoding.
  const int64_t most_queries = split_keys ? segments.most_queries : std::max<int64_t>(2, segments.most_queries);
  const auto result = at::_flash_attention_forward(
      queries, keys, values, segments.query_starts, segments.key_starts, most_queries, segments.most_keys,
      /*dropout_p=*/0.0, causal, /*return_debug_mask=*/false, /*scale=*/std::nullopt, /*window_size_left=*/std::nullopt,
      /*window_size_right=*/std::nullopt, /*seqused_k=*/segments.key_counts);
  return {.values = std::get<0>(result), .log_sum_exp = std::get<1>(result).t()};
}

at::Tensor by_flash(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                    const Segments& windows) {
  return flash(queries, keys, values, windows, /*causal=*/false, /*split_keys=*/false).values;
}

at::Tensor by_cudnn(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                    const Segments& /*whole*/) {
  const auto batched = [](const at::Tensor& heads) { return heads.contiguous().unsqueeze(0).transpose(1, 2); };
  const auto result = at::_scaled_dot_product_cudnn_attention(batched(queries), batched(keys), batched(values), {},
                                                              /*compute_log_sumexp=*/false);
  return std::get<0>(result).squeeze(0).transpose(0, 1);
}

bool suits_cudnn(const at::Tensor& queries, const Segments& windows) {
  const int64_t patches = queries.size(0);
  return windows.list.size() == 1 && patches >= kLeastPatchesForCudnn && queries.size(2) % 8 == 0 &&
         (patches % 128 == 0 || at::detail::getCUDAHooks().versionRuntimeCuDNN() >= kCudnnWithAnyLength);
}

// Whether cuDNN gives flash attention's result on these inputs, and sooner.
bool cudnn_wins(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values, const Segments& whole) {
  const auto milliseconds = [&](const auto& attend) {
    const Moment started(queries.device());
    for (int i = 0; i < 3; ++i) attend(queries, keys, values, whole);
    return Moment(queries.device()).ms_since(started);
  };
  const bool agrees =
      disagreement(by_cudnn(queries, keys, values, whole), by_flash(queries, keys, values, whole)).empty();
  return agrees && milliseconds(by_cudnn) < milliseconds(by_flash);
}

}  // namespace

decltype(Ops::attend) flash_attention(bool split_keys) {
  return [split_keys](const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                      const Segments& segments,
                      bool causal) { return flash(queries, keys, values, segments, causal, split_keys); };
}

decltype(Ops::attend_patches) flash_patch_attention() { return by_flash; }

decltype(Ops::attend_patches) timed_patch_attention() {
  // By the number and size of the heads, so that the self-check's small shapes do not decide for a model's.
  const auto use_cudnn = std::make_shared<std::map<std::pair<int64_t, int64_t>, bool>>();
  return [use_cudnn](const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                     const Segments& windows) {
    if (!suits_cudnn(queries, windows)) return by_flash(queries, keys, values, windows);
    const auto [verdict, is_new] = use_cudnn->try_emplace({queries.size(1), queries.size(2)}, false);
    try {
      if (is_new) verdict->second = cudnn_wins(queries, keys, values, windows);
      if (verdict->second) return by_cudnn(queries, keys, values, windows);
    } catch (const std::exception& error) {
      if (is_out_of_memory(error)) throw;
      verdict->second = false;  // it has no plan for some shape
    }
    return by_flash(queries, keys, values, windows);
  };
}

}  // namespace gelato::ops::cuda
