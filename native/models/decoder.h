#pragma once

#include <functional>
#include <vector>

#include "layers/cached_attention.h"
#include "layers/norm.h"
#include "layers/rotary.h"
#include "models/batch.h"
#include "models/config.h"

namespace gelato {

using Cache = std::vector<LayerCache>;

// The language model of all three architectures. They differ only in which tensors a layer finds.
class Decoder {
 public:
  Decoder(const Scope& scope, const ModelConfig& config);

  [[nodiscard]] Cache make_cache(int64_t slots) const;
  [[nodiscard]] int64_t width() const { return embeddings_.size(1); }

  // Fills the batch's cache slots, and returns the logits of its output rows, if it has any.
  [[nodiscard]] at::Tensor forward(const Batch& batch, const Cache& cache) const;

 private:
  using Block = std::function<at::Tensor(const at::Tensor&)>;
  struct Layer {
    RmsNorm attention_norm;
    CachedAttention attention;
    RmsNorm mlp_norm;
    Block mlp;
  };

  at::ScalarType dtype_;
  at::Tensor embeddings_;
  Rotary rotary_;
  std::vector<Layer> layers_;
  RmsNorm norm_;
  Block head_;
};

}  // namespace gelato
