#include "layers/cached_attention.h"

#include <ATen/ops/empty.h>

namespace gelato {
namespace {

Shard shard_heads(const Scope& projection, int64_t head_size) {
  return projection.group().shard(projection.view("weight").size(0) / head_size, head_size);
}

}  // namespace

CachedAttention::CachedAttention(const Scope& scope, int64_t head_size, double epsilon)
    : runtime_(&scope.runtime()),
      head_size_(head_size),
      epsilon_(epsilon),
      query_columns_(shard_heads(scope / "q_proj", head_size)),
      key_columns_(shard_heads(scope / "k_proj", head_size)),
      query_(Linear::column_parallel(scope, {"q_proj"}, query_columns_)),
      key_value_(Linear::column_parallel(scope, {"k_proj", "v_proj"}, key_columns_)),
      output_(Linear::row_parallel(scope / "o_proj", query_columns_, scope.group())),
      query_norm_(scope.load_if_present("q_norm.weight")),
      key_norm_(scope.load_if_present("k_norm.weight")) {}

LayerCache CachedAttention::make_cache(int64_t slots) const {
  const at::Tensor both = at::empty({2, slots, key_columns_.count / head_size_, head_size_}, runtime_->options);
  return {.keys = both[0], .values = both[1]};
}

void CachedAttention::store(const at::Tensor& input, const ops::Rotation& rotation, const at::Tensor& slots,
                            const LayerCache& cache) const {
  const at::Tensor heads = key_value_(input).view({input.size(0), 2, -1, head_size_});
  const ops::Ops& ops = runtime_->ops;
  ops.place_heads(heads.select(1, 0),
                  {.norm_weight = key_norm_, .epsilon = epsilon_, .rotation = rotation, .slots = slots}, cache.keys);
  ops.place_heads(heads.select(1, 1), {.slots = slots}, cache.values);
}

at::Tensor CachedAttention::attend(const at::Tensor& input, const ops::Rotation& rotation, const AttentionPlan& plan,
                                   const LayerCache& cache) const {
  const ops::Ops& ops = runtime_->ops;
  const at::Tensor queries = query_(input).view({input.size(0), -1, head_size_});
  ops.place_heads(queries, {.norm_weight = query_norm_, .epsilon = epsilon_, .rotation = rotation}, queries);

  const ops::Attended attended = ops.attend(queries, cache.keys, cache.values, plan.own, /*causal=*/true);
  if (plan.shared.total_queries > 0) {
    const int64_t first = input.size(0) - plan.shared.total_queries;
    ops.merge_attention(
        {.values = attended.values.slice(0, first), .log_sum_exp = attended.log_sum_exp.slice(0, first)},
        ops.attend(queries.slice(0, first), cache.keys, cache.values, plan.shared, /*causal=*/false));
  }
  return output_(attended.values.flatten(1));
}

}  // namespace gelato
