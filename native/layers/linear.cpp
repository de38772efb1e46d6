#include "layers/linear.h"

#include <utility>

namespace gelato {
namespace {

std::vector<at::Tensor> view_rows(const Scope& scope, const std::vector<std::string>& names, const std::string& kind,
                                  Shard rows) {
  std::vector<at::Tensor> views;
  for (const std::string& name : names) {
    if ((scope / name).has(kind)) views.push_back((scope / name).view(kind).narrow(0, rows.first, rows.count));
  }
  return views;
}

at::Tensor load_stacked(const Scope& scope, const std::vector<at::Tensor>& views) {
  if (views.empty()) return {};
  std::vector<int64_t> shape = views.front().sizes().vec();
  shape.insert(shape.begin(), std::ssize(views));
  const at::Tensor stacked = scope.allocate(shape);
  for (int64_t i = 0; i < std::ssize(views); ++i) scope.fill(stacked[i], views[i]);
  return stacked.flatten(0, 1);
}

}  // namespace

Linear::Linear(const Scope& scope) : Linear(scope, {scope.view("weight")}, scope.load_if_present("bias")) {}

Linear::Linear(const Scope& scope, const std::vector<at::Tensor>& weights, at::Tensor bias, const Group* summed_over)
    : ops_(&scope.runtime().ops),
      weight_(std::make_shared<ops::Matrix>()),
      bias_(std::move(bias)),
      summed_over_(summed_over) {
  if (ops_->pack_linear) {
    scope.pack(*weight_, ops_->pack_linear, weights);
  } else {
    *weight_ = ops::Matrix::unpacked(load_stacked(scope, weights));
  }
}

Linear Linear::column_parallel(const Scope& scope, const std::vector<std::string>& names, Shard outputs) {
  return {scope, view_rows(scope, names, "weight", outputs),
          load_stacked(scope, view_rows(scope, names, "bias", outputs))};
}

Linear Linear::row_parallel(const Scope& scope, Shard inputs, const Group& group) {
  const at::Tensor bias = scope.load_if_present("bias");
  return {scope,
          {scope.view("weight").narrow(1, inputs.first, inputs.count)},
          group.rank() == 0 ? bias : at::Tensor(),
          &group};  // the sum must hold the bias once
}

at::Tensor Linear::operator()(const at::Tensor& input, ops::Activation activation) const {
  const at::Tensor output = ops_->linear(input, *weight_, bias_, activation);
  if (summed_over_ != nullptr) summed_over_->sum(output);
  return output;
}

}  // namespace gelato
