#pragma once

#include "layers/linear.h"
#include "layers/scope.h"

namespace gelato {

// One layer's cache, both [slots, key/value heads of this rank, head size].
struct LayerCache {
  at::Tensor keys;
  at::Tensor values;
};

// All rows attend causally to `own`. The last rows also attend to `shared`, their screenshot's prefix.
struct AttentionPlan {
  ops::Segments own;
  ops::Segments shared;
};

// The decoder's attention, split by heads. Storing and attending are apart because the last layer stores every row
// but attends from only a few.
class CachedAttention {
 public:
  CachedAttention(const Scope& scope, int64_t head_size, double epsilon);

  [[nodiscard]] LayerCache make_cache(int64_t slots) const;
  void store(const at::Tensor& input, const ops::Rotation& rotation, const at::Tensor& slots,
             const LayerCache& cache) const;
  [[nodiscard]] at::Tensor attend(const at::Tensor& input, const ops::Rotation& rotation, const AttentionPlan& plan,
                                  const LayerCache& cache) const;

 private:
  const Runtime* runtime_;
  int64_t head_size_;
  double epsilon_;
  Shard query_columns_;
  Shard key_columns_;
  Linear query_;
  Linear key_value_;
  Linear output_;
  at::Tensor query_norm_;  // Qwen3 only
  at::Tensor key_norm_;
};

}  // namespace gelato
