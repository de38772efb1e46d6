#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/engine.h"
#include "ops/device.h"
#include "ops/selection/op_benchmark.h"
#include "ops/selection/selection.h"

namespace gelato {

struct RankOptions {
  std::string device;
  at::ScalarType dtype = at::kFloat;
  int threads = 1;
  ops::OpSet ops = ops::OpSet::kFast;
  bool rehearses = false;
  Membership membership;
};

struct LoadReport {
  int64_t weight_bytes = 0;
  std::optional<int64_t> free_gpu_bytes;
};

struct Measurements {
  double matmul_rate = 0;
  double memory_rate = 0;
  std::optional<int64_t> peak_gpu_bytes;
};

// What a rank process holds for its whole life: its device and its group. Models come and go.
class Rank {
 public:
  explicit Rank(const RankOptions& options);

  // A load is these four in turn, with many rounds. Without an id, it makes the buffer. Returns the buffer's id.
  void begin_load(const ModelConfig& config, const std::vector<StoredTensor>& tensors);
  int share_buffer(int64_t bytes, std::optional<int64_t> id);
  std::vector<Checksum> load_round(const LoadRound& round);
  LoadReport end_load();

  Engine& engine();
  const ops::OpBenchmark& op_benchmark();
  [[nodiscard]] const std::vector<ops::OpChoice>& op_choices() const { return op_choices_; }
  [[nodiscard]] Measurements measure() const;

 private:
  std::unique_ptr<Group> group_;
  Runtime runtime_;
  std::vector<ops::OpChoice> op_choices_;
  WeightMemory memory_;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<Checkpoint> loading_;
  std::unique_ptr<SharedBuffer> buffer_;
  std::unique_ptr<ops::OpBenchmark> op_benchmark_;
};

}  // namespace gelato
