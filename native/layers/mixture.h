#pragma once

#include "layers/linear.h"
#include "layers/scope.h"

namespace gelato {

// A mixture of experts. Every rank routes every token, and runs the experts that it holds.
class Mixture {
 public:
  Mixture(const Scope& scope, int64_t experts_per_token);
  at::Tensor operator()(const at::Tensor& tokens) const;

 private:
  const Runtime* runtime_;
  Linear router_;
  ops::Experts experts_;
  int64_t experts_per_token_;
};

}  // namespace gelato
