#include "layers/linear.h"

#include <utility>

namespace gelato {
namespace {

at::Tensor load_stacked(const Scope& scope, const std::vector<std::string>& names, const std::string& kind,
                        Shard rows) {
  if (!(scope / names.front()).has(kind)) return {};
  std::vector<int64_t> shape = (scope / names.front()).view(kind).sizes().vec();
  shape[0] = rows.count * std::ssize(names);
  const at::Tensor stacked = scope.allocate(shape);
  for (int64_t i = 0; i < std::ssize(names); ++i) {
    scope.fill(stacked.narrow(0, i * rows.count, rows.count),
               (scope / names[i]).view(kind).narrow(0, rows.first, rows.count));
  }
  return stacked;
}

}  // namespace

Linear::Linear(const Scope& scope)
    : Linear(scope, scope.load("weight"), scope.has("bias") ? scope.load("bias") : at::Tensor()) {}

Linear::Linear(const Scope& scope, at::Tensor weight, at::Tensor bias, const Group* summed_over)
    : ops_(&scope.runtime().ops), weight_(std::move(weight)), bias_(std::move(bias)), summed_over_(summed_over) {
  scope.arrange(weight_);
}

Linear Linear::column_parallel(const Scope& scope, const std::vector<std::string>& names, Shard outputs) {
  return {scope, load_stacked(scope, names, "weight", outputs), load_stacked(scope, names, "bias", outputs)};
}

Linear Linear::row_parallel(const Scope& scope, Shard inputs, const Group& group) {
  const at::Tensor bias = scope.has("bias") ? scope.load("bias") : at::Tensor();
  return {scope, scope.load(scope.view("weight").narrow(1, inputs.first, inputs.count)),
          group.rank() == 0 ? bias : at::Tensor(), &group};  // the sum must hold the bias once
}

at::Tensor Linear::operator()(const at::Tensor& input) const {
  const at::Tensor output = ops_->linear(input, weight_, bias_);
  if (summed_over_ != nullptr) summed_over_->sum(output);
  return output;
}

}  // namespace gelato
