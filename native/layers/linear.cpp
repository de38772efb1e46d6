#include "layers/linear.h"

#include <utility>

namespace gelato {
namespace {

std::vector<WeightView> view_rows(const Scope& scope, const std::vector<std::string>& names, const std::string& kind,
                                  Shard rows) {
  std::vector<WeightView> views;
  for (const std::string& name : names) {
    if ((scope / name).has(kind)) views.push_back((scope / name).view(kind).narrow(0, rows.first, rows.count));
  }
  return views;
}

}  // namespace

Linear::Linear(const Scope& scope) : Linear(scope, {scope.view("weight")}, scope.load_if_present("bias")) {}

Linear::Linear(const Scope& scope, const std::vector<WeightView>& weights, at::Tensor bias, const Group* summed_over,
               Padding padding)
    : ops_(&scope.runtime().ops),
      weight_(std::make_shared<ops::Matrix>()),
      bias_(std::move(bias)),
      summed_over_(summed_over) {
  if (ops_->pack_linear) {
    scope.pack(*weight_, ops_->pack_linear, weights);
  } else {
    *weight_ = ops::Matrix::unpacked(scope.load_stacked(weights, padding));
  }
}

Linear Linear::column_parallel(const Scope& scope, const std::vector<std::string>& names, Shard outputs,
                               int64_t padding) {
  return {scope,
          view_rows(scope, names, "weight", outputs),
          scope.load_stacked(view_rows(scope, names, "bias", outputs), {.rows = padding}),
          nullptr,
          {.rows = padding}};
}

Linear Linear::row_parallel(const Scope& scope, Shard inputs, const Group& group, int64_t padding) {
  const at::Tensor bias = scope.load_if_present("bias");
  return {scope,
          {scope.view("weight").narrow(1, inputs.first, inputs.count)},
          group.rank() == 0 ? bias : at::Tensor(),  // the sum must hold the bias once
          &group,
          {.columns = padding}};
}

at::Tensor Linear::operator()(const at::Tensor& input, ops::Activation activation) const {
  const at::Tensor output = ops_->linear(input, *weight_, bias_, activation);
  if (summed_over_ != nullptr) summed_over_->sum(output);
  return output;
}

}  // namespace gelato
