#include "checkpoint/tensor_source.h"

#include <ATen/ops/empty.h>
#include <c10/util/accumulate.h>

#include <algorithm>
#include <utility>

#include "ops/device.h"

namespace gelato {
namespace {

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

// Gives each output of `box`, which has all their inputs, the norm that DoRA has learned for it.
at::Tensor with_norms(const Box& box, const at::Tensor& values, const at::Tensor& magnitudes, int64_t outputs) {
  std::vector<int64_t> along(box.shape.size(), 1);
  along[outputs] = box.shape[outputs];
  const at::Tensor norms = values.square().sum_to_size(along).sqrt_();
  return values.mul_(magnitudes.narrow(0, box.start[outputs], box.shape[outputs]).view(along).div(norms));
}

}  // namespace

TensorSource::TensorSource(StoredTensor stored, Files& files, at::Device device)
    : stored_(std::move(stored)), files_(&files), device_(device) {}

bool TensorSource::is_complete() const { return delivered_ == c10::multiply_integers(shape()) && !gathered_.defined(); }

void TensorSource::subscribe(Box box, Sink sink) { subscribers_.push_back({std::move(box), std::move(sink)}); }

// An output's norm spans all its inputs, even those that are another rank's.
bool TensorSource::is_needed(const Box& box) const {
  const auto overlaps = [&](const Subscriber& subscriber) { return subscriber.box.overlap(box).has_value(); };
  return is_dora() || std::ranges::any_of(subscribers_, overlaps);
}

void TensorSource::deliver(const Box& box, const at::Tensor& slab) {
  if (is_needed(box)) {
    // All of it goes up in one copy. Cutting, transposing and converting are then the device's work.
    const at::Tensor stored = slab.to(device_, slab.scalar_type(), /*non_blocking=*/true).to(stored_.values.rounded_to);
    if (is_computed()) {
      const Factors factors = [&] {
        const std::scoped_lock lock(mutex_);
        if (!factors_) factors_ = read_factors();
        return *factors_;
      }();
      for (const Box& part : box.split(ops::values_per_pass(device_))) {
        if (!is_needed(part)) continue;
        const at::Tensor values = compute(part, part.within(box, stored), factors);
        is_dora() ? normalise(part, values, factors) : hand_out(part, values);
      }
    } else {
      hand_out(box, stored);
    }
  }
  const int64_t delivered = delivered_ += slab.numel();
  if (delivered == c10::multiply_integers(shape())) factors_.reset();
}

void TensorSource::hand_out(const Box& box, const at::Tensor& values) const {
  for (const auto& [wanted, sink] : subscribers_) {
    if (const std::optional<Box> part = wanted.overlap(box)) sink(*part, part->within(box, values));
  }
}

TensorSource::Factors TensorSource::read_factors() const {
  const auto read = [&](const StoredValues& values) { return files_->read_float32(values).to(device_); };
  Factors factors;
  if (const std::optional<BlockScale>& scale = stored_.scale) {
    std::vector<int64_t> blocks = shape();
    for (size_t dim = 0; dim < blocks.size(); ++dim) blocks[dim] = ((blocks[dim] - 1) / scale->block[dim]) + 1;
    factors.scales = read(scale->values).view(blocks);
  }
  for (const LoraDelta& delta : stored_.deltas) {
    // PEFT stacks the experts' A by rows, and interleaves their B by columns.
    const int64_t experts = delta.per_expert ? shape().front() : 1;
    const at::Tensor a = read(delta.a).unflatten(0, {experts, -1});
    const at::Tensor b = read(delta.b).view({-1, a.size(1), experts}).permute({2, 0, 1});
    factors.deltas.push_back({.left = (delta.inputs_first ? a.mT() : b).contiguous(),
                              .right = (delta.inputs_first ? b.mT() : a).contiguous()});
    if (delta.magnitude) factors.magnitudes = read(*delta.magnitude).flatten();
  }
  return factors;
}

at::Tensor TensorSource::compute(const Box& box, const at::Tensor& stored, const Factors& factors) const {
  const at::Tensor values = ops::copy_as_float32(stored);
  if (const std::optional<BlockScale>& scale = stored_.scale) values.mul_(scales_of(box, factors.scales, scale->block));
  for (size_t index = 0; index < factors.deltas.size(); ++index) {
    const LoraDelta& delta = stored_.deltas[index];
    const int64_t rows = delta.per_expert ? 1 : 0;  // the dimension
    for (int64_t i = 0; i < (delta.per_expert ? box.shape[0] : 1); ++i) {
      const int64_t expert = delta.per_expert ? box.start[0] + i : 0;
      at::Tensor right = factors.deltas[index].right[expert];
      for (int64_t dim = rows + 1; dim < values.dim(); ++dim) {
        right = right.narrow(dim - rows, box.start[dim], box.shape[dim]);
      }
      const at::Tensor left = factors.deltas[index].left[expert].narrow(0, box.start[rows], box.shape[rows]);
      (delta.per_expert ? values[i] : values).flatten(1).addmm_(left, right.flatten(1), 1, delta.scaling);
    }
  }
  return values;
}

void TensorSource::normalise(const Box& box, const at::Tensor& values, const Factors& factors) {
  const Box whole = Box::whole(shape());
  const int64_t outputs = stored_.deltas.front().inputs_first ? 1 : 0;  // the dimension
  if (outputs == 0 && box == whole.narrow(0, box.start[0], box.shape[0])) {
    hand_out(box, with_norms(box, values, factors.magnitudes, outputs));
    return;
  }
  const std::scoped_lock lock(mutex_);
  if (!gathered_.defined()) gathered_ = at::empty(shape(), values.options());
  box.within(whole, gathered_).copy_(values);
  gathered_count_ += values.numel();
  if (gathered_count_ < gathered_.numel()) return;
  hand_out(whole, with_norms(whole, std::exchange(gathered_, at::Tensor()), factors.magnitudes, outputs));
}

}  // namespace gelato
