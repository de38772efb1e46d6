#include "layers/mlp.h"

namespace gelato {

GatedMlp::GatedMlp(const Scope& scope, const Group& group)
    : ops_(&scope.runtime().ops),
      inner_(group.shard(scope.view("gate_proj.weight").size(0))),
      gate_up_(Linear::column_parallel(scope, {"gate_proj", "up_proj"}, inner_)),
      down_(Linear::row_parallel(scope / "down_proj", inner_, group)) {}

at::Tensor GatedMlp::operator()(const at::Tensor& input) const { return down_(ops_->swiglu(gate_up_(input))); }

at::Tensor GeluMlp::operator()(const at::Tensor& input) const {
  return second_(first_(input, gelu_ == Gelu::kTanh ? ops::Activation::kGeluTanh : ops::Activation::kGelu));
}

}  // namespace gelato
