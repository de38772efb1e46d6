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
  const at::Tensor embeddings = at::empty(view.sizes(), scope.runtime().options.dtype(scope.held_type({view})));
  scope.fill(embeddings, view);
  return embeddings;
}

std::function<at::Tensor(const at::Tensor&)> load_head(const Scope& scope, const at::Tensor& embeddings) {
  if (scope.has("lm_head.weight")) return Linear(scope / "lm_head");
  if (scope.runtime().ops.pack_linear) return Linear(scope / "text.embed_tokens");  // a packed copy
  return [embeddings](const at::Tensor& hidden) { return at::linear(hidden, embeddings); };
}

at::Tensor rows_of(const ImageSpan& image, const at::Tensor& hidden) {
  return hidden.narrow(0, image.first_row, image.features.size(1));
}

}  // namespace

Decoder::Decoder(const Scope& scope, const ModelConfig& config)
    : dtype_(scope.runtime().options.dtype().toScalarType()),
      embeddings_(load_embeddings(scope)),
      rotary_(Rotary::for_text(config.text.head_size, config.text.rope_theta, config.text.rope_sections,
                               architecture_of(config.family).interleaves_rope_sections, embeddings_.device())),
      norm_(scope / "text.norm", config.text.epsilon),
      head_(load_head(scope, embeddings_)) {
  const TextConfig& text = config.text;
  for (int64_t i = 0; i < text.layers; ++i) {
    const Scope layer = scope / "text.layers" / i;
    layers_.push_back({.attention_norm = RmsNorm(layer / "input_layernorm", text.epsilon),
                       .attention = CachedAttention(layer / "self_attn", text.head_size, text.epsilon),
                       .mlp_norm = RmsNorm(layer / "post_attention_layernorm", text.epsilon),
                       .mlp = load_mlp(layer / "mlp", text)});
  }
}

Cache Decoder::make_cache(int64_t slots) const {
  Cache cache;
  for (const Layer& layer : layers_) cache.push_back(layer.attention.make_cache(slots));
  return cache;
}

at::Tensor Decoder::forward(const Batch& batch, const Cache& cache) const {
  at::Tensor hidden = embeddings_.index_select(0, batch.tokens).to(dtype_);
  for (const ImageSpan& image : batch.images) rows_of(image, hidden).copy_(image.features[0]);
  ops::Rotation rotation = rotary_(batch.positions);

  at::Tensor delta;  // a block's output, which the next norm adds to `hidden`
  for (int64_t i = 0; i < std::ssize(layers_); ++i) {
    const Layer& layer = layers_[i];
    at::Tensor input = layer.attention_norm(hidden, delta);
    layer.attention.store(input, rotation, batch.slots, cache[i]);

    // Of the last layer, rows that predict nothing need only their keys and values.
    const bool last = i + 1 == std::ssize(layers_);
    if (last) {
      if (batch.output_rows.numel() == 0) return {};
      for (at::Tensor* rows : {&hidden, &input, &rotation.cos, &rotation.sin}) {
        *rows = rows->index_select(0, batch.output_rows);
      }
    }
    delta = layer.attention.attend(input, rotation, last ? batch.output_attention : batch.attention, cache[i]);
    delta = layer.mlp(layer.mlp_norm(hidden, delta));

    if (!last && !batch.images.empty() && i + 1 < batch.images.front().features.size(0)) {
      hidden.add_(std::exchange(delta, at::Tensor()));
      for (const ImageSpan& image : batch.images) rows_of(image, hidden).add_(image.features[i + 1]);
    }
  }
  return head_(norm_(hidden, delta));
}

}  // namespace gelato
