#pragma once

#include <vector>

#include "layers/linear.h"
#include "layers/scope.h"

namespace gelato {

// One layer's recurrent states, with a slot for each sequence. Slot 0 stays zero.
struct StateCache {
  at::Tensor inputs;  // the convolution's latest: [slots, 3, channels]
  at::Tensor states;  // [slots, value heads, key size, value size], float32
};

// Qwen3.5's linear attention, split by heads.
class GatedDeltaNet {
 public:
  GatedDeltaNet(const Scope& scope, int64_t key_size, double epsilon);

  [[nodiscard]] StateCache make_cache(int64_t slots) const;
  // The batches run in order, so that a question can begin at the state that its prefix leaves in the same step.
  at::Tensor operator()(const at::Tensor& input, const std::vector<ops::StateSegments>& batches,
                        const StateCache& cache) const;

 private:
  const Runtime* runtime_;
  int64_t key_size_;
  int64_t value_size_;
  Shard heads_;                  // the value heads
  std::vector<Shard> channels_;  // those of this rank's queries, keys and values
  Linear heads_and_gate_;
  Linear gates_;
  at::Tensor convolution_;
  at::Tensor a_log_;
  at::Tensor dt_bias_;
  ops::NormWeight norm_;
  Linear output_;
};

}  // namespace gelato
