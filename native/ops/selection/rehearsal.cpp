#include <ATen/ops/full.h>
#include <ATen/ops/zeros.h>

#include <limits>

#include "ops/fused/gpu_attention.h"
#include "ops/reference/plain.h"

namespace gelato::ops {
namespace {

Attended attend_one(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values, bool causal) {
  const Segments whole({{.queries = queries.size(0), .first_key = 0, .keys = keys.size(0)}}, queries.device());
  return plain::attend(queries, keys, values, whole, causal);
}

Attended attend_by_tables(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                          const Segments& segments, bool causal) {
  const int64_t count = segments.key_counts.size(0);
  const int* starts = segments.query_starts.const_data_ptr<int>();
  TORCH_CHECK(starts[0] == 0 && starts[count] == queries.size(0), "the segments do not cover the queries");
  const Attended all{
      .values = at::zeros(queries.sizes(), queries.options()),
      .log_sum_exp =
          at::full({queries.size(1), queries.size(0)}, std::numeric_limits<float>::infinity(), at::kFloat).t()};
  for (int64_t i = 0; i < count; ++i) {
    const int64_t rows = starts[i + 1] - starts[i];
    const int64_t first_key = segments.key_starts.const_data_ptr<int>()[i];
    const int64_t key_count = segments.key_counts.const_data_ptr<int>()[i];
    TORCH_CHECK(rows <= segments.most_queries && key_count <= segments.most_keys, "a segment exceeds its bounds");
    if (key_count == 0) continue;
    const Attended part = attend_one(queries.narrow(0, starts[i], rows), keys.narrow(0, first_key, key_count),
                                     values.narrow(0, first_key, key_count), causal);
    all.values.narrow(0, starts[i], rows).copy_(part.values);
    all.log_sum_exp.narrow(0, starts[i], rows).copy_(part.log_sum_exp);
  }
  return all;
}

}  // namespace

// The limits are low enough for the toy screenshots to take every path.
AttentionKernels stand_in_attention() {
  return {.packed_name = "packed stand-in",
          .packed = attend_by_tables,
          .dense = {.name = "dense stand-in", .attend = attend_one, .timed = false},
          .least_prefix = 32,
          .least_patches = 100,
          .least_keys_in_part = 32};
}

}  // namespace gelato::ops
