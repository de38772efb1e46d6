#pragma once

#include <memory>
#include <optional>

#include "layers/linear.h"
#include "layers/mlp.h"
#include "layers/scope.h"

namespace gelato {

// An MoE layer. Every rank routes every token, and runs the experts that it holds and its part of a shared one.
class MoeLayer {
 public:
  MoeLayer(const Scope& scope, int64_t experts_per_token);
  at::Tensor operator()(const at::Tensor& tokens) const;

 private:
  struct SharedExpert {
    GatedMlp mlp;
    Linear gate;
  };

  const Runtime* runtime_;
  Linear router_;
  std::shared_ptr<ops::Experts> experts_;  // filled in after this layer has been copied
  int64_t experts_per_token_;
  std::optional<SharedExpert> shared_;
};

}  // namespace gelato
