#pragma once

#include <string>
#include <vector>

#include "ops/ops.h"

namespace gelato::ops {

// An MoE model, and the one screenshot that it is given.
struct ModelShape {
  int64_t tokens = 0;
  int64_t hidden_size = 0;
  int64_t heads = 0;
  int64_t key_heads = 0;
  int64_t head_size = 0;
  int64_t experts = 0;
  int64_t experts_per_token = 0;
  int64_t expert_inner_size = 0;
  int64_t patches = 0;
  int64_t vision_hidden_size = 0;
  int64_t vision_heads = 0;
  int64_t vision_inner_size = 0;
};

// One call of an op, with the least arithmetic and memory traffic that it needs.
struct ModelWork {
  std::string name;
  Ops::Work work;
  int64_t flops = 0;
  int64_t bytes = 0;
};

// The calls of `op` that a layer of this model makes, on random inputs. `ops` must outlive them, and pack no weights.
std::vector<ModelWork> model_work(const std::string& op, const Ops& ops, const ModelShape& shape,
                                  const at::TensorOptions& options);

}  // namespace gelato::ops
