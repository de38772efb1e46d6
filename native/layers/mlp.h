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
        padding_(ops_->pack_linear ? 0 : (kAligned - (inner_.count % kAligned)) % kAligned),
        gate_up_(Linear::column_parallel(scope, {"gate_proj", "up_proj"}, inner_, padding_)),
        down_(Linear::row_parallel(scope / "down_proj", inner_, summed_over, padding_)) {}
  at::Tensor operator()(const at::Tensor& input) const { return down_(ops_->swiglu(gate_up_(input))); }

 private:
  // cuBLAS's fast kernels want rows of whole 16 bytes, and Qwen2.5-VL's tower is 3,420 wide. A packer pads by itself.
  static constexpr int64_t kAligned = 8;

  const ops::Ops* ops_;
  Shard inner_;
  int64_t padding_;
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
