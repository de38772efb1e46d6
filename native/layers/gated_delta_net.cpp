#include "layers/gated_delta_net.h"

#include <ATen/ops/empty.h>

namespace gelato {
namespace {

Shard widened(Shard heads, int64_t size) { return {.first = heads.first * size, .count = heads.count * size}; }

// in_proj_qkv holds all the queries, then all the keys, then all the values.
std::vector<Shard> shard_channels(const Scope& scope, int64_t key_size, Shard values) {
  const int64_t key_width = (scope.view("in_proj_qkv.weight").size(0) - scope.view("in_proj_z.weight").size(0)) / 2;
  const Shard keys = scope.group().shard(key_width / key_size, key_size);
  return {keys,
          {.first = key_width + keys.first, .count = keys.count},
          {.first = (2 * key_width) + values.first, .count = values.count}};
}

Linear load_projection(const Scope& scope, const std::vector<Shard>& channels, Shard gate) {
  const auto rows = [&](const std::string& name, Shard part) {
    return scope.view(name + ".weight").narrow(0, part.first, part.count);
  };
  return {scope,
          {rows("in_proj_qkv", channels[0]), rows("in_proj_qkv", channels[1]), rows("in_proj_qkv", channels[2]),
           rows("in_proj_z", gate)}};
}

// Stored as [channels, 1, taps], and held as [taps, channels].
at::Tensor load_convolution(const Scope& scope, const std::vector<Shard>& channels) {
  const auto stored = scope.view("conv1d.weight");
  const at::Tensor weight = scope.allocate({stored.size(2), (2 * channels[0].count) + channels[2].count});
  int64_t filled = 0;
  for (const auto& [first, count] : channels) {
    scope.fill(weight.narrow(1, filled, count).t().unsqueeze(1), stored.narrow(0, first, count));
    filled += count;
  }
  return weight;
}

}  // namespace

GatedDeltaNet::GatedDeltaNet(const Scope& scope, int64_t key_size, double epsilon)
    : runtime_(&scope.runtime()),
      key_size_(key_size),
      value_size_(scope.view("norm.weight").size(0)),
      heads_(scope.group().shard(scope.view("A_log").size(0))),
      channels_(shard_channels(scope, key_size, widened(heads_, value_size_))),
      heads_and_gate_(load_projection(scope, channels_, widened(heads_, value_size_))),
      gates_(Linear::column_parallel(scope, {"in_proj_b", "in_proj_a"}, heads_)),
      convolution_(load_convolution(scope, channels_)),
      a_log_(scope.load(scope.view("A_log").narrow(0, heads_.first, heads_.count), at::kFloat)),
      dt_bias_(scope.load(scope.view("dt_bias").narrow(0, heads_.first, heads_.count), at::kFloat)),
      norm_{.weight = scope.load("norm.weight"), .epsilon = epsilon},
      output_(Linear::row_parallel(scope / "out_proj", widened(heads_, value_size_), scope.group())) {}

StateCache GatedDeltaNet::make_cache(int64_t slots) const {
  const StateCache cache{
      .inputs = at::empty({slots, convolution_.size(0) - 1, convolution_.size(1)}, runtime_->options),
      .states = at::empty({slots, heads_.count, key_size_, value_size_}, runtime_->options.dtype(at::kFloat))};
  cache.inputs[0].zero_();
  cache.states[0].zero_();
  return cache;
}

at::Tensor GatedDeltaNet::operator()(const at::Tensor& input, const std::vector<ops::StateSegments>& batches,
                                     const StateCache& cache) const {
  const ops::Ops& ops = runtime_->ops;
  const int64_t channels = convolution_.size(1);
  const at::Tensor projected = heads_and_gate_(input);
  const ops::DeltaInput convolved{.heads = at::empty({input.size(0), channels}, input.options()),
                                  .gates = gates_(input),
                                  .a_log = a_log_,
                                  .dt_bias = dt_bias_,
                                  .key_heads = channels_[0].count / key_size_};
  const at::Tensor values = at::empty({input.size(0), heads_.count, value_size_}, input.options());
  for (const ops::StateSegments& segments : batches) {
    ops.convolve(projected.narrow(1, 0, channels), convolution_, cache.inputs, segments, convolved.heads);
    ops.delta_rule(convolved, cache.states, segments, values);
  }
  ops.gated_rms_norm(values, projected.slice(1, channels).view(values.sizes()), norm_);
  return output_(values.flatten(1));
}

}  // namespace gelato
