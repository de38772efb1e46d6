#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "checkpoint/mapped_file.h"

namespace gelato {

// One entry of a safetensors header, under the name that the models use. Without a file, its values are random.
struct StoredTensor {
  std::string name;
  std::string file;
  int64_t offset = 0;
  at::ScalarType dtype = at::kFloat;
  std::vector<int64_t> shape;
  bool transposed = false;  // its last two dimensions are stored exchanged
};

// Layers take views of the mapped files, narrow them to their shard, and ask for copies. All the copies then run in
// parallel, and each drops the pages that it read, so the weights are never in memory twice.
class Checkpoint {
 public:
  explicit Checkpoint(const std::vector<StoredTensor>& tensors);

  [[nodiscard]] bool has(const std::string& name) const { return tensors_.contains(name); }
  // Reads nothing.
  at::Tensor view(const std::string& name);
  void copy_later(const at::Tensor& target, const at::Tensor& view);
  static void copy_now(const at::Tensor& target, const at::Tensor& view);
  // Hands `use` the views, stacked by rows, on the host and as `dtype`. It must copy what it wants to keep.
  void read_later(std::vector<at::Tensor> views, at::ScalarType dtype, std::function<void(const at::Tensor&)> use);
  // Makes the copies and returns their bytes. Throws if no layer asked for some tensor.
  int64_t finish();

 private:
  std::map<std::string, StoredTensor> tensors_;
  std::map<std::string, MappedFile> files_;
  std::set<std::string> unused_;
  std::vector<std::function<void()>> copies_;
  int64_t bytes_ = 0;
};

}  // namespace gelato
