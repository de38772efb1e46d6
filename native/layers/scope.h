#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "checkpoint/checkpoint.h"
#include "ops/ops.h"
#include "parallel/group.h"

namespace gelato {

// Where and how a rank computes. It outlives every layer.
struct Runtime {
  at::TensorOptions options;  // device and type
  const Group* group = nullptr;
  ops::Ops ops;
};

// What a layer is built from: the runtime, and its own part of the checkpoint.
class Scope {
 public:
  Scope(const Runtime& runtime, Checkpoint& checkpoint, std::string prefix = "")
      : runtime_(&runtime), checkpoint_(&checkpoint), prefix_(std::move(prefix)) {}

  Scope operator/(const std::string& name) const { return {*runtime_, *checkpoint_, prefix_ + name + "."}; }
  Scope operator/(int64_t index) const { return *this / std::to_string(index); }

  [[nodiscard]] const Runtime& runtime() const { return *runtime_; }
  [[nodiscard]] const Group& group() const { return *runtime_->group; }
  [[nodiscard]] bool has(const std::string& name) const { return checkpoint_->has(prefix_ + name); }
  [[nodiscard]] WeightView view(const std::string& name) const { return checkpoint_->view(prefix_ + name); }
  [[nodiscard]] at::Tensor allocate(at::IntArrayRef shape) const { return at::empty(shape, runtime_->options); }

  // Values arrive when the checkpoint finishes loading, not before.
  void fill(const at::Tensor& target, const WeightView& view) const { checkpoint_->copy_later(target, view); }
  [[nodiscard]] at::Tensor load(const WeightView& view) const {
    const at::Tensor target = allocate(view.sizes());
    fill(target, view);
    return target;
  }
  [[nodiscard]] at::Tensor load(const std::string& name) const { return load(view(name)); }
  // Whatever the run's type.
  [[nodiscard]] at::Tensor load_float32(const WeightView& view) const {
    const at::Tensor target = at::empty(view.sizes(), runtime_->options.dtype(at::kFloat));
    fill(target, view);
    return target;
  }
  // `parts` stacked by rows, in the run's type unless another is given. Undefined if there are none.
  [[nodiscard]] at::Tensor load_stacked(const std::vector<WeightView>& parts,
                                        std::optional<at::ScalarType> dtype = {}) const {
    if (parts.empty()) return {};
    const at::Tensor stacked =
        at::empty(stacked_shape(parts), dtype ? runtime_->options.dtype(dtype) : runtime_->options);
    int64_t row = 0;
    for (const WeightView& part : parts) {
      fill(stacked.narrow(0, row, part.size(0)), part);
      row += part.size(0);
    }
    return stacked;
  }
  [[nodiscard]] at::Tensor load_if_present(const std::string& name) const {
    return has(name) ? load(name) : at::Tensor();
  }

  // The type to hold `parts` in. Ops that pack widen bfloat16 as they multiply, which halves the memory.
  [[nodiscard]] at::ScalarType held_type(const std::vector<WeightView>& parts) const {
    const auto is_bfloat16 = [](const WeightView& part) { return part.scalar_type() == at::kBFloat16; };
    const bool as_stored = runtime_->ops.pack_linear && std::ranges::all_of(parts, is_bfloat16);
    return as_stored ? at::kBFloat16 : runtime_->options.dtype().toScalarType();
  }
  // Packs `parts`, stacked by rows, into `target`, which must stay where it is until then.
  void pack(ops::Matrix& target, const ops::Ops::Pack& packer, const std::vector<WeightView>& parts) const {
    checkpoint_->read_later(parts, held_type(parts),
                            [&target, packer](const at::Tensor& weight) { target = packer(weight); });
  }

 private:
  const Runtime* runtime_;
  Checkpoint* checkpoint_;
  std::string prefix_;
};

}  // namespace gelato
