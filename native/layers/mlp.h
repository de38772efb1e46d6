#pragma once

#include <string>

#include "layers/linear.h"
#include "layers/scope.h"

namespace gelato {

// SwiGLU, split over `group` by columns and then rows.
class GatedMlp {
 public:
  GatedMlp(const Scope& scope, const Group& group);
  at::Tensor operator()(const at::Tensor& input) const;

 private:
  const ops::Ops* ops_;
  Shard inner_;
  Linear gate_up_;
  Linear down_;
};

enum class Gelu : uint8_t { kExact, kTanh };

class GeluMlp {
 public:
  GeluMlp(const Scope& first, const Scope& second, Gelu gelu) : first_(first), second_(second), gelu_(gelu) {}
  at::Tensor operator()(const at::Tensor& input) const;

 private:
  Linear first_;
  Linear second_;
  Gelu gelu_;
};

}  // namespace gelato
