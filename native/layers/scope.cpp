#include "layers/scope.h"

#include <ATen/ops/empty.h>

namespace gelato {

void Scope::fill(const at::Tensor& target, const WeightView& view) const {
  TORCH_CHECK(target.sizes() == view.sizes(), "cannot load a tensor of shape ", at::IntArrayRef(view.sizes()), " as ",
              target.sizes());
  checkpoint_->subscribe(view, target.scalar_type(), [target](const Box& box, const at::Tensor& values) {
    box.within(Box::whole(target.sizes().vec()), target).copy_(values);
  });
}

at::Tensor Scope::load_stacked(const std::vector<WeightView>& parts, Padding padding) const {
  if (parts.empty()) return {};
  std::vector<int64_t> shape = parts.front().sizes();
  shape.front() = 0;
  for (const WeightView& part : parts) shape.front() += part.size(0) + padding.rows;
  shape.back() += padding.columns;
  const at::Tensor stacked = allocate(shape);
  if (padding.rows + padding.columns > 0) stacked.zero_();
  int64_t row = 0;
  for (const WeightView& part : parts) {
    fill(stacked.narrow(0, row, part.size(0)).narrow(-1, 0, part.size(-1)), part);
    row += part.size(0) + padding.rows;
  }
  return stacked;
}

void Scope::pack(ops::Matrix& target, const ops::Packer& packer, const std::vector<WeightView>& parts) const {
  const at::ScalarType dtype = held_type(parts);
  target.inputs = parts.front().size(1);
  for (const WeightView& part : parts) {
    const auto fill = [&target, &packer, dtype, first = target.outputs](const Box& box, const at::Tensor& values) {
      packer.fill(target, first + box.start[0], box.start[1], values.to(dtype));
    };
    checkpoint_->subscribe(part, dtype, fill);
    target.outputs += part.size(0);
  }
  const int64_t size = packer.size(target.outputs, target.inputs);
  // What is converted does not stay, so the next checkpoint cannot have it.
  target.values = packer.convert ? at::empty({size}, dtype) : allocate({size}, dtype);
  if (packer.convert) when_loaded([&target, &packer] { target.values = packer.convert(target); });
}

}  // namespace gelato
