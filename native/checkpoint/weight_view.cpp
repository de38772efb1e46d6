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

void WeightView::copy_to(const at::Tensor& target) const {
  TORCH_CHECK(target.sizes() == sizes(), "cannot load a tensor of shape ", at::IntArrayRef(sizes()), " as ",
              target.sizes());
  std::vector<int64_t> strides(box_.shape.size(), 1);
  for (int64_t i = 0; i < dim(); ++i) strides[dims_[i]] = target.stride(i);
  source_->copy(box_, target.as_strided(box_.shape, strides));
}

void WeightView::read(at::ScalarType dtype, const std::function<void(const at::Tensor&)>& use) const {
  source_->read(box_, dtype, [&](const at::Tensor& values) {
    std::vector<int64_t> strides(dims_.size());
    for (int64_t i = 0; i < dim(); ++i) strides[i] = values.stride(dims_[i]);
    use(values.as_strided(sizes(), strides));
  });
}

}  // namespace gelato
