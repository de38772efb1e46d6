#pragma once

#include <memory>
#include <string>
#include <vector>

#include "layers/scope.h"

namespace gelato {

class Linear {
 public:
  // Whole, on every rank.
  explicit Linear(const Scope& scope);
  // `weights` side by side as one matmul. They may have different numbers of rows.
  Linear(const Scope& scope, const std::vector<WeightView>& weights, at::Tensor bias = {},
         const Group* summed_over = nullptr, Padding padding = {});

  // The given outputs of each named layer, each followed by `padding` zeros, side by side as one matmul.
  static Linear column_parallel(const Scope& scope, const std::vector<std::string>& names, Shard outputs,
                                int64_t padding = 0);
  // Takes only the given inputs and `padding` more, and sums the result over `group`.
  static Linear row_parallel(const Scope& scope, Shard inputs, const Group& group, int64_t padding = 0);

  at::Tensor operator()(const at::Tensor& input, ops::Activation activation = ops::Activation::kNone) const;

 private:
  const ops::Ops* ops_;
  std::shared_ptr<ops::Matrix> weight_;  // filled in after this layer has been copied
  at::Tensor bias_;
  const Group* summed_over_ = nullptr;
};

}  // namespace gelato
