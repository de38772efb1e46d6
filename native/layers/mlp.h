#pragma once

#include "layers/linear.h"
#include "layers/scope.h"

namespace gelato {

// SwiGLU, split over `group` by columns and then rows. The ranks' parts are summed over `summed_over`.
class GatedMlp {
 public:
  GatedMlp(const Scope& scope, const Group& group) : GatedMlp(scope, group, group) {}
  GatedMlp(const Scope& scope, const Group& group, const Group& summed_over)
      : ops_(&scope.runtime().ops),
        inner_(group.shard(scope.view("gate_proj.weight").size(0))),
        gate_up_(Linear::column_parallel(scope, {"gate_proj", "up_proj"}, inner_)),
        down_(Linear::row_parallel(scope / "down_proj", inner_, summed_over)) {}
  at::Tensor operator()(const at::Tensor& input) const { return down_(ops_->swiglu(gate_up_(input))); }

 private:
  const ops::Ops* ops_;
  Shard inner_;
  Linear gate_up_;
  Linear down_;
};

class GeluMlp {
 public:
  GeluMlp(const Scope& first, const Scope& second, ops::Activation gelu)
      : first_(first), second_(second), gelu_(gelu) {}
  at::Tensor operator()(const at::Tensor& input) const { return second_(first_(input, gelu_)); }

 private:
  Linear first_;
  Linear second_;
  ops::Activation gelu_;
};

}  // namespace gelato
