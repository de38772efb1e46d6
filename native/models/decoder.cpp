#include "models/decoder.h"

#include <ATen/ops/linear.h>

#include <utility>

#include "layers/mlp.h"
#include "layers/moe.h"
#include "models/architecture.h"

namespace gelato {
namespace {

std::function<at::Tensor(const at::Tensor&)> load_mlp(const Scope& scope, const TextConfig& config) {
  if (scope.has("gate.weight")) return MoeLayer(scope, config.experts_per_token);
  return GatedMlp(scope, scope.group());
}

at::Tensor load_embeddings(const Scope& scope) {
  const WeightView view = scope.view("text.embed_tokens.weight");
  return scope.load(view, scope.held_type({view}));
}

std::function<at::Tensor(const at::Tensor&)> load_head(const Scope& scope, const at::Tensor& embeddings) {
  if (scope.has("lm_head.weight")) return Linear(scope / "lm_head");
  if (scope.runtime().ops.pack_linear) return Linear(scope / "text.embed_tokens");  // a packed copy
  return [embeddings](const at::Tensor& hidden) { return at::linear(hidden, embeddings); };
}

NormStyle norms_of(const ModelConfig& config) {
  return {.epsilon = config.text.epsilon, .zero_centered = architecture_of(config.family).zero_centered_norms};
}

at::Tensor rows_of(const ImageSpan& image, const at::Tensor& hidden) {
  return hidden.narrow(0, image.first_row, image.features.size(1));
}

}  // namespace

Decoder::Decoder(const Scope& scope, const ModelConfig& config)
    : dtype_(scope.runtime().options.dtype().toScalarType()),
      embeddings_(load_embeddings(scope)),
      rotary_(Rotary::for_text(config.text.rotary_size, config.text.rope_theta, config.text.rope_sections,
                               architecture_of(config.family).interleaves_rope_sections, embeddings_.device())),
      norm_(scope / "text.norm", norms_of(config)),
      head_(load_head(scope, embeddings_)) {
  const TextConfig& text = config.text;
  for (int64_t i = 0; i < text.layers; ++i) {
    const Scope layer = scope / "text.layers" / i;
    layers_.push_back({.attention_norm = RmsNorm(layer / "input_layernorm", norms_of(config)),
                       .attention = load_attention(layer, config),
                       .mlp_norm = RmsNorm(layer / "post_attention_layernorm", norms_of(config)),
                       .mlp = load_mlp(layer / "mlp", text)});
  }
}

Decoder::Attention Decoder::load_attention(const Scope& layer, const ModelConfig& config) {
  const TextConfig& text = config.text;
  if (layer.has("linear_attn.A_log")) return GatedDeltaNet(layer / "linear_attn", text.delta_key_size, text.epsilon);
  return CachedAttention(layer / "self_attn", text.head_size, norms_of(config));
}

Cache Decoder::make_cache(int64_t token_slots, int64_t state_slots) const {
  Cache cache;
  for (const Layer& layer : layers_) {
    const int64_t slots = std::holds_alternative<GatedDeltaNet>(layer.attention) ? state_slots : token_slots;
    std::visit([&](const auto& attention) { cache.emplace_back(attention.make_cache(slots)); }, layer.attention);
  }
  return cache;
}

void Decoder::copy_tokens(const Cache& cache, const at::Tensor& from, const at::Tensor& to) {
  constexpr int64_t kAtOnce = 8192;  // bounds the memory in between
  for (int64_t first = 0; first < from.size(0); first += kAtOnce) {
    const at::Tensor sources = from.slice(0, first, first + kAtOnce);
    const at::Tensor targets = to.slice(0, first, first + kAtOnce);
    for (const LayerCache& layer : cache) {
      const auto* held = std::get_if<KeyValueCache>(&layer);
      if (held == nullptr) continue;
      held->keys.index_copy_(0, targets, held->keys.index_select(0, sources));
      held->values.index_copy_(0, targets, held->values.index_select(0, sources));
    }
  }
}

at::Tensor Decoder::attend(int64_t layer, const at::Tensor& input, const ops::Rotation& rotation, const Batch& batch,
                           const LayerCache& cache) const {
  const bool last = layer + 1 == std::ssize(layers_);
  const auto outputs = [&](const at::Tensor& rows) { return rows.index_select(0, batch.output_rows); };
  if (const auto* delta_net = std::get_if<GatedDeltaNet>(&layers_[layer].attention)) {
    const at::Tensor all = (*delta_net)(input, batch.recurrence, std::get<StateCache>(cache));
    if (!last) return all;
    return batch.output_rows.numel() == 0 ? at::Tensor() : outputs(all);
  }
  const auto& attention = std::get<CachedAttention>(layers_[layer].attention);
  const auto& keys_and_values = std::get<KeyValueCache>(cache);
  attention.store(input, rotation, batch.slots, keys_and_values);
  if (!last) return attention.attend(input, rotation, batch.attention, keys_and_values);
  if (batch.output_rows.numel() == 0) return {};
  return attention.attend(outputs(input), {.cos = outputs(rotation.cos), .sin = outputs(rotation.sin)},
                          batch.output_attention, keys_and_values);
}

at::Tensor Decoder::forward(const Batch& batch, const Cache& cache) const {
  at::Tensor hidden = embeddings_.index_select(0, batch.tokens).to(dtype_);
  for (const ImageSpan& image : batch.images) rows_of(image, hidden).copy_(image.features[0]);
  const ops::Rotation rotation = rotary_(batch.positions);

  at::Tensor delta;  // a block's output, which the next norm adds to `hidden`
  for (int64_t i = 0; i < std::ssize(layers_); ++i) {
    const Layer& layer = layers_[i];
    delta = attend(i, layer.attention_norm(hidden, delta), rotation, batch, cache[i]);

    // Of the last layer, rows that predict nothing need only be cached.
    const bool last = i + 1 == std::ssize(layers_);
    if (!delta.defined()) return {};
    if (last) hidden = hidden.index_select(0, batch.output_rows);
    delta = layer.mlp(layer.mlp_norm(hidden, delta));

    if (!last && !batch.images.empty() && i + 1 < batch.images.front().features.size(0)) {
      hidden.add_(std::exchange(delta, at::Tensor()));
      for (const ImageSpan& image : batch.images) rows_of(image, hidden).add_(image.features[i + 1]);
    }
  }
  return head_(norm_(hidden, delta));
}

}  // namespace gelato
