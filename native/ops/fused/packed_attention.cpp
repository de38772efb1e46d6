#include "ops/fused/packed_attention.h"

#include <ATen/ops/empty.h>

#include <algorithm>

#include "ops/operands.h"

namespace gelato::ops {

using fused::address;
using kernels::divide_up;

Attended empty_attended(const at::Tensor& queries) {
  return {.values = at::empty(queries.sizes(), queries.options()),
          .log_sum_exp = at::empty({queries.size(0), queries.size(1)}, queries.options().dtype(at::kFloat))};
}

Attended rows_of(const Attended& attended, int64_t first, int64_t end) {
  return {.values = attended.values.slice(0, first, end), .log_sum_exp = attended.log_sum_exp.slice(0, first, end)};
}

Attended attend_folded(const PackedKernel& kernel, const at::Tensor& queries, const at::Tensor& keys,
                       const at::Tensor& values, const Segments& segments) {
  const int64_t key_heads = keys.size(1);
  const int64_t group = queries.size(1) / key_heads;
  Segments folded = segments;
  folded.list.clear();
  folded.total_queries *= group;
  folded.most_queries *= group;
  folded.query_starts = segments.query_starts.mul(group);
  const Attended attended =
      kernel(queries.unflatten(1, {key_heads, group}).transpose(1, 2).flatten(0, 1), keys, values, folded, false);
  const auto unfold = [&](const at::Tensor& rows) {
    return rows.unflatten(0, {-1, group}).transpose(1, 2).flatten(1, 2);
  };
  return {.values = unfold(attended.values), .log_sum_exp = unfold(attended.log_sum_exp)};
}

Attended attend_split(Launcher& launcher, const PackedKernel& kernel, const at::Tensor& queries, const at::Tensor& keys,
                      const at::Tensor& values, const Segments& segments, int64_t parts) {
  constexpr int64_t kKeyTile = kernels::SplitKeys::kKeyTile;
  const kernels::SplitLayout layout{.parts = parts,
                                    .rows = queries.size(0),
                                    .group = queries.size(1) / keys.size(1),
                                    .key_heads = keys.size(1),
                                    .head_size = queries.size(2)};
  const int64_t heads = queries.size(0) * queries.size(1);
  const int64_t count = segments.key_counts.size(0);
  const at::Tensor tables = at::empty({3, (parts * count) + 1}, segments.key_counts.options());
  Segments split;
  split.total_queries = parts * layout.rows * layout.group;
  split.most_queries = segments.most_queries * layout.group;
  split.most_keys = divide_up(segments.most_keys, parts * kKeyTile) * kKeyTile;
  split.query_starts = tables[0];
  split.key_starts = tables[1];
  split.key_counts = tables[2].narrow(0, 0, parts * count);
  const at::Tensor split_queries =
      at::empty({split.total_queries, layout.key_heads, layout.head_size}, queries.options());
  launcher.launch(kernels::SplitKeys{.items = heads,
                                     .layout = layout,
                                     .segments = count,
                                     .queries = address(queries),
                                     .query_starts = segments.query_starts.const_data_ptr<int>(),
                                     .key_starts = segments.key_starts.const_data_ptr<int>(),
                                     .key_counts = segments.key_counts.const_data_ptr<int>(),
                                     .split_queries = address(split_queries),
                                     .split_query_starts = split.query_starts.mutable_data_ptr<int>(),
                                     .split_key_starts = split.key_starts.mutable_data_ptr<int>(),
                                     .split_key_counts = split.key_counts.mutable_data_ptr<int>()},
                  queries.scalar_type());

  const Attended attended = kernel(split_queries, keys, values, split, false);
  const at::Tensor part_values = attended.values.contiguous();  // neither copies flash attention's result
  const at::Tensor part_log_sum_exp = attended.log_sum_exp.t().contiguous();
  const Attended joined = empty_attended(queries);
  launcher.launch(kernels::JoinParts{.items = heads,
                                     .layout = layout,
                                     .part_values = address(part_values),
                                     .part_log_sum_exp = part_log_sum_exp.const_data_ptr<float>(),
                                     .values = address(joined.values),
                                     .log_sum_exp = joined.log_sum_exp.mutable_data_ptr<float>()},
                  queries.scalar_type());
  return joined;
}

int64_t parts_for(const Segments& segments, int64_t heads, int64_t key_heads, int64_t least_keys) {
  constexpr int64_t kRowsInBlock = 128;   // of flash attention
  constexpr int64_t kWantedBlocks = 512;  // two waves on an H100
  constexpr int64_t kMostParts = 32;
  int64_t blocks = 0;
  for (const Segment& segment : segments.list) {
    blocks += key_heads * divide_up(segment.queries * heads / key_heads, kRowsInBlock);
  }
  return std::clamp<int64_t>(std::min(kWantedBlocks / blocks, segments.most_keys / least_keys), 1, kMostParts);
}

}  // namespace gelato::ops
