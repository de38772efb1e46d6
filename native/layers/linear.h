#pragma once

#include <string>
#include <vector>

#include "layers/scope.h"

namespace gelato {

class Linear {
 public:
  // Whole, on every rank.
  explicit Linear(const Scope& scope);

  // The given outputs of each named layer, side by side as one product.
  static Linear column_parallel(const Scope& scope, const std::vector<std::string>& names, Shard outputs);
  // Takes only the given inputs, and sums the result over `group`.
  static Linear row_parallel(const Scope& scope, Shard inputs, const Group& group);

  at::Tensor operator()(const at::Tensor& input) const;

 private:
  Linear(const Scope& scope, at::Tensor weight, at::Tensor bias, const Group* summed_over = nullptr);

  const ops::Ops* ops_;
  at::Tensor weight_;  // [outputs, inputs]
  at::Tensor bias_;
  const Group* summed_over_ = nullptr;
};

}  // namespace gelato
