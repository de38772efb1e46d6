#include "ops/fused/autotuned_attention.h"

#include <ATen/ops/empty.h>
#include <c10/util/StringUtil.h>

#include <utility>

#include "ops/device.h"
#include "ops/kernel_log.h"
#include "ops/selection/measure.h"
#include "ops/selection/self_check.h"

namespace gelato::ops {
namespace {

// With zeros, since what follows a prefix in the cache may be NaN, which no mask hides from the matmul with the values.
at::Tensor padded(const at::Tensor& heads, int64_t rows) {
  const at::Tensor longer = at::empty({rows, heads.size(1), heads.size(2)}, heads.options());
  longer.slice(0, 0, heads.size(0)).copy_(heads);
  longer.slice(0, heads.size(0)).zero_();
  return longer;
}

}  // namespace

AutotunedAttention::AutotunedAttention(std::string op, DenseKernel dense, PackedKernel packed, bool causal)
    : op_(std::move(op)), dense_(std::move(dense)), packed_(std::move(packed)), causal_(causal) {}

std::optional<Attended> AutotunedAttention::attend(const at::Tensor& queries, const at::Tensor& keys,
                                                   const at::Tensor& values) {
  if (!suits(queries, keys)) return std::nullopt;
  const Shape shape{queries.size(1), keys.size(1), queries.size(2), planned_rows(queries.size(0))};
  asked_flops_[shape] += static_cast<double>((causal_ ? 2 : 4) * queries.numel() * keys.size(0));
  if (asked_flops_[shape] < dense_.flops_before_plan) return std::nullopt;
  for (bool again = false;; again = true) {
    try {
      if (!wins_.contains(shape)) wins_.emplace(shape, dense_wins(queries, keys, values));
      if (!wins_.at(shape)) return std::nullopt;
      Attended attended = by_dense(queries, keys, values);
      kernel_log::ran(op_, dense_.name);
      return attended;
    } catch (const std::exception& error) {
      if (again) {
        wins_[shape] = false;
        kernel_log::failed(op_, dense_.name, c10::str("on queries of ", queries.sizes(), ": ", message_of(error)));
        return std::nullopt;
      }
      // cuDNN takes memory of its own, which libtorch's allocator may be holding for nothing.
      free_gpu_bytes(queries.device());
    }
  }
}

bool AutotunedAttention::suits(const at::Tensor& queries, const at::Tensor& keys) const {
  const int64_t rows = queries.size(0);
  const bool is_long =
      causal_ ? rows >= dense_.least_prefix : rows >= dense_.least_patches && rows % dense_.patch_multiple == 0;
  return is_long && rows == keys.size(0);
}

int64_t AutotunedAttention::planned_rows(int64_t rows) const {
  return causal_ ? kernels::divide_up(rows, kTile) * kTile : rows;
}

Attended AutotunedAttention::by_dense(const at::Tensor& queries, const at::Tensor& keys,
                                      const at::Tensor& values) const {
  const int64_t rows = planned_rows(queries.size(0));
  if (rows == queries.size(0)) return dense_.attend(queries, keys, values, causal_);
  const Attended longer = dense_.attend(padded(queries, rows), padded(keys, rows), padded(values, rows), causal_);
  return rows_of(longer, 0, queries.size(0));
}

bool AutotunedAttention::dense_wins(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values) const {
  const Segments whole({{.queries = queries.size(0), .first_key = 0, .keys = keys.size(0)}}, queries.device());
  const auto dense = [&] { return by_dense(queries, keys, values); };
  const auto packed = [&] { return packed_(queries, keys, values, whole, causal_); };
  const Attended found = dense();
  const Attended expected = packed();
  std::string fault = disagreement(found.values, expected.values);
  if (fault.empty() && causal_) fault = disagreement(found.log_sum_exp, expected.log_sum_exp);
  TORCH_CHECK(fault.empty(), "its result ", fault);
  const auto ms = [&](const auto& run) { return best_ms([&] { return run().values; }, queries.device(), 3, 30); };
  return !dense_.timed || ms(dense) < ms(packed);
}

}  // namespace gelato::ops
