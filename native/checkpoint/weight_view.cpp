#include "checkpoint/weight_view.h"

#include <c10/core/WrapDimMinimal.h>
#include <c10/util/accumulate.h>

#include <numeric>
#include <utility>

namespace gelato {

WeightView::WeightView(std::shared_ptr<TensorSource> source)
    : source_(std::move(source)), box_(Box::whole(source_->shape())), dims_(box_.shape.size()) {
  std::iota(dims_.begin(), dims_.end(), 0);
}

int64_t WeightView::wrapped(int64_t dim) const { return c10::maybe_wrap_dim(dim, this->dim(), /*wrap_scalar=*/false); }

std::vector<int64_t> WeightView::sizes() const {
  std::vector<int64_t> sizes(dims_.size());
  for (int64_t i = 0; i < dim(); ++i) sizes[i] = size(i);
  return sizes;
}

int64_t WeightView::numel() const { return c10::multiply_integers(box_.shape); }

WeightView WeightView::narrow(int64_t dim, int64_t first, int64_t count) const {
  WeightView view = *this;
  view.box_ = box_.narrow(dims_[wrapped(dim)], first, count);
  return view;
}

WeightView WeightView::select(int64_t dim, int64_t index) const {
  WeightView view = narrow(dim, index, 1);
  view.dims_.erase(view.dims_.begin() + wrapped(dim));
  return view;
}

WeightView WeightView::t() const {
  WeightView view = *this;
  std::swap(view.dims_[wrapped(-2)], view.dims_[wrapped(-1)]);
  return view;
}

void WeightView::subscribe(TensorSource::Sink sink) const {
  source_->subscribe(
      box_, [origin = box_.start, dims = dims_, sink = std::move(sink)](const Box& box, const at::Tensor& values) {
        Box part;
        std::vector<int64_t> strides;
        for (const int64_t dim : dims) {
          part.start.push_back(box.start[dim] - origin[dim]);
          part.shape.push_back(box.shape[dim]);
          strides.push_back(values.stride(dim));
        }
        sink(part, values.as_strided(part.shape, strides));
      });
}

}  // namespace gelato
