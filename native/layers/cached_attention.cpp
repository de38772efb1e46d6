#include "layers/cached_attention.h"

#include <ATen/ops/empty.h>

namespace gelato {
namespace {

bool is_gated(const Scope& scope) { return scope.view("q_proj.weight").size(0) > scope.view("o_proj.weight").size(1); }

// A gated q_proj holds each head's query and then its gate. `part` says which of the two to take.
Linear load_gated(const Scope& scope, Shard columns, int64_t head_size, int64_t part) {
  std::vector<WeightView> heads;
  for (int64_t first = columns.first; first < columns.first + columns.count; first += head_size) {
    heads.push_back(scope.view("q_proj.weight").narrow(0, (2 * first) + (part * head_size), head_size));
  }
  return {scope, heads};
}

}  // namespace

CachedAttention::CachedAttention(const Scope& scope, int64_t head_size, NormStyle norms)
    : runtime_(&scope.runtime()),
      head_size_(head_size),
      query_columns_(scope.group().shard(scope.view("o_proj.weight").size(1) / head_size, head_size)),
      key_columns_(scope.group().shard(scope.view("k_proj.weight").size(0) / head_size, head_size)),
      query_(is_gated(scope) ? load_gated(scope, query_columns_, head_size, 0)
                             : Linear::column_parallel(scope, {"q_proj"}, query_columns_)),
      key_value_(Linear::column_parallel(scope, {"k_proj", "v_proj"}, key_columns_)),
      output_(Linear::row_parallel(scope / "o_proj", query_columns_, scope.group())),
      query_norm_(norms.load(scope / "q_norm")),
      key_norm_(norms.load(scope / "k_norm")) {
  if (is_gated(scope)) gate_ = load_gated(scope, query_columns_, head_size, 1);
}

KeyValueCache CachedAttention::make_cache(int64_t slots) const {
  const at::Tensor both = at::empty({2, slots, key_columns_.count / head_size_, head_size_}, runtime_->options);
  return {.keys = both[0], .values = both[1]};
}

void CachedAttention::store(const at::Tensor& input, const ops::Rotation& rotation, const at::Tensor& slots,
                            const KeyValueCache& cache) const {
  const at::Tensor heads = key_value_(input).view({input.size(0), 2, -1, head_size_});
  const ops::Ops& ops = runtime_->ops;
  ops.place_heads(heads.select(1, 0), {.norm = key_norm_, .rotation = rotation, .slots = slots}, cache.keys);
  ops.place_heads(heads.select(1, 1), {.slots = slots}, cache.values);
}

at::Tensor CachedAttention::attend(const at::Tensor& input, const ops::Rotation& rotation, const AttentionPlan& plan,
                                   const KeyValueCache& cache) const {
  const ops::Ops& ops = runtime_->ops;
  const at::Tensor queries = query_(input).view({input.size(0), -1, head_size_});
  ops.place_heads(queries, {.norm = query_norm_, .rotation = rotation}, queries);

  const ops::Attended attended = ops.attend(queries, cache.keys, cache.values, plan.own, /*causal=*/true);
  if (plan.shared.total_queries > 0) {
    const int64_t first = input.size(0) - plan.shared.total_queries;
    ops.merge_attention(
        {.values = attended.values.slice(0, first), .log_sum_exp = attended.log_sum_exp.slice(0, first)},
        ops.attend(queries.slice(0, first), cache.keys, cache.values, plan.shared, /*causal=*/false));
  }
  const at::Tensor values = attended.values.flatten(1);
  return output_(gate_ ? (*gate_)(input).sigmoid_().mul_(values) : values);
}

}  // namespace gelato
