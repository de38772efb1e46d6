#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "checkpoint/shared_buffer.h"
#include "checkpoint/stored_tensor.h"
#include "checkpoint/weight_memory.h"
#include "checkpoint/weight_view.h"

namespace gelato {

// src/engine/checkpoint/rounds.ts plans these, and explains them.
struct FileRead {
  std::string file;
  int64_t offset = 0;
  int64_t bytes = 0;
  int64_t used_bytes = 0;
  int64_t at = 0;
};

struct Slab {
  int64_t tensor = 0;
  Box box;
  int64_t at = 0;
};

struct LoadRound {
  std::vector<FileRead> reads;
  std::vector<Slab> slabs;
  bool checksums = false;
};

// A checkpoint while it loads. Layers take views of the weights, narrow them to their shard, and subscribe to those.
// The values then pass through a buffer that all the ranks of the node share.
class Checkpoint {
 public:
  Checkpoint(const std::vector<StoredTensor>& tensors, WeightMemory& memory, at::Device device);

  [[nodiscard]] bool has(const std::string& name) const { return views_.contains(name); }
  WeightView view(const std::string& name);
  [[nodiscard]] WeightMemory& memory() const { return *memory_; }
  // The layer holds the view's values as `dtype`.
  void subscribe(const WeightView& view, at::ScalarType dtype, TensorSource::Sink sink);
  void when_loaded(std::function<void()> task) { last_tasks_.push_back(std::move(task)); }

  // Reads this rank's share of the next slabs, while it hands these to the layers. Returns a checksum for each read.
  std::vector<Checksum> run(const LoadRound& round, const SharedBuffer& buffer);
  // Returns the bytes that the layers hold. Throws if some tensor has no layer, or has not arrived.
  int64_t finish();

 private:
  Files files_;
  WeightMemory* memory_;
  at::Device device_;
  std::vector<std::shared_ptr<TensorSource>> sources_;
  std::map<std::string, WeightView> views_;
  std::set<std::string> unused_;
  std::vector<std::function<void()>> last_tasks_;
  int64_t bytes_ = 0;
};

}  // namespace gelato
