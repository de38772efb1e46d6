#include "checkpoint/tensor_source.h"

#include <ATen/ops/zeros.h>
#include <c10/util/accumulate.h>

#include "checkpoint/staging.h"

namespace gelato {
namespace {

constexpr int64_t kCachedElements = int64_t{256} << 10;  // as float32, they stay in the cache from step to step
constexpr double kRandomDeviation = 0.02;

// The scale of each value of `box`, broadcast where a dimension lies within one block.
at::Tensor scales_of(const Box& box, at::Tensor scales, const std::vector<int64_t>& block) {
  for (int64_t dim = 0; dim < scales.dim(); ++dim) {
    scales = scales.slice(dim, box.start[dim] / block[dim], ((box.start[dim] + box.shape[dim] - 1) / block[dim]) + 1);
  }
  // The last dimension first, while there are few rows to spread.
  for (int64_t dim = scales.dim() - 1; dim >= 0; --dim) {
    if (scales.size(dim) == 1) continue;
    std::vector<int64_t> spread = scales.sizes().vec();
    spread.insert(spread.begin() + dim + 1, block[dim]);
    scales = scales.unsqueeze(dim + 1).expand(spread).flatten(dim, dim + 1);
    scales = scales.narrow(dim, box.start[dim] % block[dim], box.shape[dim]);
  }
  return scales;
}

// A shape that is 1 in every dimension of `box` but `dim`.
std::vector<int64_t> along(const Box& box, int64_t dim) {
  std::vector<int64_t> shape(box.shape.size(), 1);
  shape[dim] = box.shape[dim];
  return shape;
}

}  // namespace

TensorSource::TensorSource(const StoredTensor& stored, MappedFiles& files) : values_(stored.values, files) {
  if (stored.scale) scale_ = Scale{.values = {stored.scale->values, files}, .block = stored.scale->block};
  for (const LoraDelta& delta : stored.deltas) {
    deltas_.push_back({.a = {delta.a, files},
                       .b = {delta.b, files},
                       .scaling = delta.scaling,
                       .per_expert = delta.per_expert,
                       .inputs_first = delta.inputs_first});
    if (delta.magnitude) deltas_.back().magnitude.emplace(*delta.magnitude, files);
  }
}

void TensorSource::copy(const Box& box, const at::Tensor& target) {
  if (!is_computed()) {
    copy_stored(box, target);
    return;
  }
  for (const Box& part : box.split(kReadElements)) {
    read(part, target.scalar_type(),
         [&](const at::Tensor& values) { part.within(box, target).copy_(values.to(target.device())); });
  }
}

void TensorSource::copy_stored(const Box& box, const at::Tensor& target) const {
  if (values_.is_random()) {
    target.normal_(shape().size() == 1 ? 1.0 : 0.0, kRandomDeviation);  // norm weights near zero would silence a layer
    return;
  }
  for (const Box& part : box.split(kReadElements)) {
    const MappedValues::Pages pages(values_, part);
    values_.copy(part, part.within(box, target));
  }
}

void TensorSource::read(const Box& box, at::ScalarType dtype, const std::function<void(const at::Tensor&)>& use) {
  const at::Tensor mapped = is_computed() || dtype != values_.dtype() ? at::Tensor() : values_.in_place(box);
  if (mapped.defined()) {
    const MappedValues::Pages pages(values_, box);
    use(mapped);
    return;
  }
  const Staging staging(box.shape, dtype);
  const at::Tensor& values = staging.values();
  if (is_computed()) {
    read_factors();
    const at::Tensor multipliers = dora_multipliers(box);
    compute(box, [&](const Box& part, const at::Tensor& computed) {
      if (multipliers.defined()) computed.mul_(part.within(box, multipliers));
      part.within(box, values).copy_(computed);
    });
  } else {
    copy_stored(box, values);
  }
  use(values);
}

void TensorSource::read_factors() {
  const std::scoped_lock lock(mutex_);
  if (scale_ && !scale_->grid.defined()) {
    std::vector<int64_t> blocks = shape();
    for (size_t dim = 0; dim < blocks.size(); ++dim) blocks[dim] = ((blocks[dim] - 1) / scale_->block[dim]) + 1;
    scale_->grid = scale_->values.to_float32().view(blocks);
  }
  for (Delta& delta : deltas_) {
    if (delta.left.defined()) continue;
    // PEFT stacks the experts' A by rows, and interleaves their B by columns.
    const int64_t experts = delta.per_expert ? shape().front() : 1;
    const at::Tensor a = delta.a.to_float32().unflatten(0, {experts, -1});
    const at::Tensor b = delta.b.to_float32().view({-1, a.size(1), experts}).permute({2, 0, 1});
    delta.right = (delta.inputs_first ? b.mT() : a).contiguous();
    delta.left = (delta.inputs_first ? a.mT() : b).contiguous();
  }
}

void TensorSource::compute(const Box& box, const Visit& visit) const {
  const Staging scratch({kCachedElements}, at::kFloat);
  for (const Box& read : box.split(kReadElements)) {
    const MappedValues::Pages pages(values_, read);
    for (const Box& part : read.split(kCachedElements)) {
      const at::Tensor values = scratch.values().narrow(0, 0, c10::multiply_integers(part.shape)).view(part.shape);
      values_.copy(part, values);
      if (scale_) values.mul_(scales_of(part, scale_->grid, scale_->block));
      for (const Delta& delta : deltas_) add_delta(delta, part, values);
      visit(part, values);
    }
  }
}

void TensorSource::add_delta(const Delta& delta, const Box& box, const at::Tensor& values) {
  const int64_t rows = delta.per_expert ? 1 : 0;  // the dimension
  for (int64_t i = 0; i < (delta.per_expert ? box.shape[0] : 1); ++i) {
    const int64_t expert = delta.per_expert ? box.start[0] + i : 0;
    at::Tensor right = delta.right[expert];
    for (int64_t dim = rows + 1; dim < values.dim(); ++dim) {
      right = right.narrow(dim - rows, box.start[dim], box.shape[dim]);
    }
    const at::Tensor left = delta.left[expert].narrow(0, box.start[rows], box.shape[rows]);
    (delta.per_expert ? values[i] : values).flatten(1).addmm_(left, right.flatten(1), 1, delta.scaling);
  }
}

// Undefined but for DoRA. An output's norm spans all its inputs, even those that are another rank's.
at::Tensor TensorSource::dora_multipliers(const Box& box) {
  if (deltas_.empty()) return {};
  const Delta& delta = deltas_.front();
  if (!delta.magnitude) return {};
  const int64_t outputs = delta.inputs_first ? 1 : 0;  // the dimension
  const int64_t first = box.start[outputs];
  const int64_t count = box.shape[outputs];
  const std::scoped_lock lock(mutex_);
  at::Tensor& multipliers = dora_multipliers_[{first, count}];
  if (!multipliers.defined()) {
    const at::Tensor squares = at::zeros({count}, at::kDouble);
    compute(Box::whole(shape()).narrow(outputs, first, count), [&](const Box& part, const at::Tensor& values) {
      squares.narrow(0, part.start[outputs] - first, part.shape[outputs])
          .add_(values.square_().sum_to_size(along(part, outputs)).flatten());
    });
    multipliers = delta.magnitude->to_float32().flatten().narrow(0, first, count).div(squares.sqrt_().to(at::kFloat));
  }
  return multipliers.view(along(box, outputs)).expand(box.shape);
}

}  // namespace gelato
