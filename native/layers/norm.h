#pragma once

#include "layers/scope.h"

namespace gelato {

// What all the RMS norms of a model have in common.
struct NormStyle {
  double epsilon = 0;
  bool zero_centered = false;

  // Its weight is undefined if `scope` has none.
  [[nodiscard]] ops::NormWeight load(const Scope& scope) const {
    return {.weight = scope.load_if_present("weight"), .epsilon = epsilon, .zero_centered = zero_centered};
  }
};

class RmsNorm {
 public:
  RmsNorm(const Scope& scope, NormStyle style) : ops_(&scope.runtime().ops), weight_(style.load(scope)) {}
  RmsNorm(const Scope& scope, double epsilon) : RmsNorm(scope, NormStyle{.epsilon = epsilon}) {}

  // First adds `delta`, if given, to `hidden` in place.
  at::Tensor operator()(const at::Tensor& hidden, const at::Tensor& delta = {}) const {
    return ops_->add_rms_norm(hidden, delta, weight_);
  }

 private:
  const ops::Ops* ops_;
  ops::NormWeight weight_;
};

class LayerNorm {
 public:
  LayerNorm(const Scope& scope, double epsilon)
      : ops_(&scope.runtime().ops), weight_(scope.load("weight")), bias_(scope.load("bias")), epsilon_(epsilon) {}

  // First adds `delta`, if given. Normalises rows of its own width, which may join several rows of `hidden`.
  at::Tensor operator()(const at::Tensor& hidden, const at::Tensor& delta = {}) const {
    const at::Tensor rows = hidden.view({-1, weight_.size(0)});
    return ops_->add_layer_norm(rows, delta.defined() ? delta.reshape(rows.sizes()) : delta, weight_, bias_, epsilon_);
  }

 private:
  const ops::Ops* ops_;
  at::Tensor weight_;
  at::Tensor bias_;
  double epsilon_;
};

}  // namespace gelato
