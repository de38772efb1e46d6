#include "engine/rank.h"

#include "ops/selection/measure.h"

namespace gelato {

Rank::Rank(const RankOptions& options) {
  const at::Device device(options.device);
  ops::use_device(device, options.threads);
  group_ = join_group(options.membership, device);
  const at::TensorOptions tensors = at::device(device).dtype(options.dtype);
  ops::CheckedOps checked =
      ops::select_ops(options.ops, tensors, [this](const at::Tensor& tensor) { group_->sum(tensor); });
  runtime_ = {.options = tensors, .group = group_.get(), .ops = std::move(checked.ops)};
  op_choices_ = std::move(checked.choices);
}

LoadReport Rank::load(const ModelConfig& config, const std::vector<StoredTensor>& tensors) {
  engine_.reset();
  Checkpoint checkpoint(tensors);
  auto engine = std::make_unique<Engine>(runtime_, config, checkpoint);
  const int64_t weight_bytes = checkpoint.finish();
  engine_ = std::move(engine);
  return {.weight_bytes = weight_bytes, .free_gpu_bytes = ops::free_gpu_bytes(runtime_.options.device())};
}

Measurements Rank::measure() const {
  const std::optional<int64_t> peak = ops::peak_gpu_bytes(runtime_.options.device());  // before the test matrices
  return {.matmul_rate = ops::matmul_rate(runtime_.ops, runtime_.options),
          .memory_rate = ops::memory_rate(runtime_.options.device()),
          .peak_gpu_bytes = peak};
}

const ops::OpBenchmark& Rank::op_benchmark() {
  if (!op_benchmark_) op_benchmark_ = std::make_unique<ops::OpBenchmark>(runtime_.options);
  return *op_benchmark_;
}

Engine& Rank::engine() {
  TORCH_CHECK(engine_, "no model is loaded");
  return *engine_;
}

}  // namespace gelato
