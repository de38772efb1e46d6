#pragma once

#include <optional>

#include "layers/linear.h"
#include "layers/norm.h"
#include "layers/scope.h"

namespace gelato {

// One layer's cache, both [slots, key/value heads of this rank, head size].
struct KeyValueCache {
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
  CachedAttention(const Scope& scope, int64_t head_size, NormStyle norms);

  [[nodiscard]] KeyValueCache make_cache(int64_t slots) const;
  void store(const at::Tensor& input, const ops::Rotation& rotation, const at::Tensor& slots,
             const KeyValueCache& cache) const;
  [[nodiscard]] at::Tensor attend(const at::Tensor& input, const ops::Rotation& rotation, const AttentionPlan& plan,
                                  const KeyValueCache& cache) const;

 private:
  const Runtime* runtime_;
  int64_t head_size_;
  Shard query_columns_;
  Shard key_columns_;
  Linear query_;
  std::optional<Linear> gate_;  // Qwen3.5 only
  Linear key_value_;
  Linear output_;
  ops::NormWeight query_norm_;  // not in Qwen2.5
  ops::NormWeight key_norm_;
};

}  // namespace gelato
