#include <ATen/ops/_scaled_dot_product_efficient_attention.h>
#include <ATen/ops/_scaled_dot_product_flash_attention_for_cpu.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/logaddexp.h>

#include <tuple>

#include "ops/reference/plain.h"

namespace gelato::ops::plain {
namespace {

// On [batch, heads, rows, head size]. Neither kernel builds the score matrix; both align a causal mask top-left.
std::tuple<at::Tensor, at::Tensor> fused_attention(const at::Tensor& queries, const at::Tensor& keys,
                                                   const at::Tensor& values, bool causal) {
  if (queries.is_cpu()) return at::_scaled_dot_product_flash_attention_for_cpu(queries, keys, values, 0.0, causal);
  const auto result = at::_scaled_dot_product_efficient_attention(queries, keys.contiguous(), values.contiguous(), {},
                                                                  /*compute_log_sumexp=*/true, 0.0, causal);
  return {std::get<0>(result), std::get<1>(result).narrow(2, 0, queries.size(2))};  // it pads the rows
}

// One sequence, on [rows, heads, head size].
Attended attend_block(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values, bool causal) {
  const int64_t rows = queries.size(0);
  const int64_t key_heads = keys.size(1);
  const int64_t group = queries.size(1) / key_heads;
  at::Tensor grouped = queries.unflatten(1, {key_heads, group}).permute({1, 2, 0, 3});
  // Without a mask, the heads of a group are just more rows, and their keys are read once.
  if (!causal) grouped = grouped.flatten(1, 2).unsqueeze(1);
  const auto per_group = [&](const at::Tensor& cached) {
    return cached.transpose(0, 1).unsqueeze(1).expand({-1, grouped.size(1), -1, -1});
  };
  const auto [attended, log_sum_exp] = fused_attention(grouped, per_group(keys), per_group(values), causal);
  return {.values = attended.reshape({key_heads * group, rows, -1}).transpose(0, 1),
          .log_sum_exp = log_sum_exp.reshape({key_heads * group, rows}).transpose(0, 1)};
}

Attended attend_segment(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values, bool causal) {
  const int64_t rows = queries.size(0);
  if (!causal || rows == 1) return attend_block(queries, keys, values, false);
  // The square that needs the mask, then the earlier keys, which every row sees.
  const int64_t past = keys.size(0) - rows;
  const Attended attended = attend_block(queries, keys.slice(0, past), values.slice(0, past), true);
  if (past == 0) return attended;
  const Attended earlier = attend_block(queries, keys.slice(0, 0, past), values.slice(0, 0, past), false);
  merge_attention(attended, earlier);
  return {.values = attended.values, .log_sum_exp = at::logaddexp(attended.log_sum_exp, earlier.log_sum_exp)};
}

}  // namespace

Attended attend(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values, const Segments& segments,
                bool causal) {
  const Attended all{.values = at::empty(queries.sizes(), queries.options()),
                     .log_sum_exp = at::empty({queries.size(0), queries.size(1)}, queries.options().dtype(at::kFloat))};
  int64_t row = 0;
  for (const Segment& segment : segments.list) {
    const Attended part =
        attend_segment(queries.narrow(0, row, segment.queries), keys.narrow(0, segment.first_key, segment.keys),
                       values.narrow(0, segment.first_key, segment.keys), causal);
    all.values.narrow(0, row, segment.queries).copy_(part.values);
    all.log_sum_exp.narrow(0, row, segment.queries).copy_(part.log_sum_exp);
    row += segment.queries;
  }
  return all;
}

at::Tensor attend_patches(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                          const Segments& windows) {
  return attend(queries, keys, values, windows, /*causal=*/false).values;
}

void merge_attention(const Attended& into, const Attended& other) {
  const at::Tensor share = other.log_sum_exp.sub(into.log_sum_exp).sigmoid_().unsqueeze(-1);
  into.values.copy_(into.values.to(at::kFloat).lerp(other.values.to(at::kFloat), share));
}

}  // namespace gelato::ops::plain
