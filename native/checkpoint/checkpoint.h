#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "checkpoint/stored_tensor.h"
#include "checkpoint/weight_view.h"

namespace gelato {

// Layers take views of the weights, narrow them to their shard, and ask for copies. All the copies then run in
// parallel, and each drops the pages that it read, so the weights are never in memory twice.
class Checkpoint {
 public:
  explicit Checkpoint(const std::vector<StoredTensor>& tensors);

  [[nodiscard]] bool has(const std::string& name) const { return views_.contains(name); }
  // Reads nothing.
  WeightView view(const std::string& name);
  void copy_later(const at::Tensor& target, const WeightView& view);
  // Hands `use` the views, stacked by rows, on the host and as `dtype`. It must copy what it wants to keep.
  void read_later(std::vector<WeightView> views, at::ScalarType dtype, std::function<void(const at::Tensor&)> use);
  // Makes the copies and returns their bytes. Throws if no layer asked for some tensor.
  int64_t finish();

 private:
  MappedFiles files_;
  std::map<std::string, WeightView> views_;
  std::set<std::string> unused_;
  std::vector<std::function<void()>> copies_;
  int64_t bytes_ = 0;
};

// The shape of `views` stacked by rows.
std::vector<int64_t> stacked_shape(const std::vector<WeightView>& views);

}  // namespace gelato
