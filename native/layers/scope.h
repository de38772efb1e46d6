#pragma once

#include <ATen/core/Tensor.h>

#include <algorithm>
#include <functional>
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

// Zeros that follow each part's rows, and every row.
struct Padding {
  int64_t rows = 0;
  int64_t columns = 0;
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
  // In the run's type, unless another is given.
  [[nodiscard]] at::Tensor allocate(at::IntArrayRef shape, std::optional<at::ScalarType> dtype = {}) const {
    return checkpoint_->memory().allocate(shape, dtype ? runtime_->options.dtype(dtype) : runtime_->options);
  }

  // Values arrive while the checkpoint loads, after every layer has been built.
  void fill(const at::Tensor& target, const WeightView& view) const;
  void when_loaded(std::function<void()> task) const { checkpoint_->when_loaded(std::move(task)); }
  [[nodiscard]] at::Tensor load(const WeightView& view, std::optional<at::ScalarType> dtype = {}) const {
    const at::Tensor target = allocate(view.sizes(), dtype);
    fill(target, view);
    return target;
  }
  [[nodiscard]] at::Tensor load(const std::string& name) const { return load(view(name)); }
  // `parts` stacked by rows. Undefined if there are none.
  [[nodiscard]] at::Tensor load_stacked(const std::vector<WeightView>& parts, Padding padding = {}) const;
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
  void pack(ops::Matrix& target, const ops::Packer& packer, const std::vector<WeightView>& parts) const;

 private:
  const Runtime* runtime_;
  Checkpoint* checkpoint_;
  std::string prefix_;
};

}  // namespace gelato
