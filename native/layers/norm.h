#pragma once

#include <ATen/ops/layer_norm.h>

#include "layers/scope.h"

namespace gelato {

class RmsNorm {
 public:
  RmsNorm(const Scope& scope, double epsilon)
      : ops_(&scope.runtime().ops), weight_(scope.load("weight")), epsilon_(epsilon) {}

  // First adds `delta`, if given, to `hidden` in place.
  at::Tensor operator()(const at::Tensor& hidden, const at::Tensor& delta = {}) const {
    return ops_->add_rms_norm(hidden, delta, weight_, epsilon_);
  }

 private:
  const ops::Ops* ops_;
  at::Tensor weight_;
  double epsilon_;
};

class LayerNorm {
 public:
  LayerNorm(const Scope& scope, double epsilon)
      : weight_(scope.load("weight")), bias_(scope.load("bias")), epsilon_(epsilon) {}

  // Normalises rows of its own width, which may join several rows of `hidden`.
  at::Tensor operator()(const at::Tensor& hidden) const {
    return at::layer_norm(hidden.view({-1, weight_.size(0)}), weight_.sizes(), weight_, bias_, epsilon_);
  }

 private:
  at::Tensor weight_;
  at::Tensor bias_;
  double epsilon_;
};

}  // namespace gelato
