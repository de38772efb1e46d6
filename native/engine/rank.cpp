#include "engine/rank.h"

#include "ops/selection/measure.h"

namespace gelato {

Rank::Rank(const RankOptions& options) {
  const at::Device device(options.device);
  ops::use_device(device, options.threads);
  group_ = join_group(options.membership, device);
  const at::TensorOptions tensors = at::device(device).dtype(options.dtype);
  ops::CheckedOps checked = ops::select_ops(options.ops, options.rehearses, tensors,
                                            [this](const at::Tensor& tensor) { group_->sum(tensor); });
  runtime_ = {.options = tensors, .group = group_.get(), .ops = std::move(checked.ops)};
  op_choices_ = std::move(checked.choices);
}

void Rank::begin_load(const ModelConfig& config, const std::vector<StoredTensor>& tensors) {
  loading_ = std::make_unique<Checkpoint>(tensors, memory_, runtime_.options.device());
  engine_.reset();
  memory_.recycle();
  engine_ = std::make_unique<Engine>(runtime_, config, *loading_);
  memory_.free_spare();
}

int Rank::share_buffer(int64_t bytes, std::optional<int64_t> id) {
  buffer_ = std::make_unique<SharedBuffer>(bytes, id, runtime_.options.device());
  return buffer_->id();
}

std::vector<Checksum> Rank::load_round(const LoadRound& round) {
  TORCH_CHECK(loading_ && buffer_, "no load has begun");
  return loading_->run(round, *buffer_);
}

LoadReport Rank::end_load() {
  TORCH_CHECK(loading_, "no load has begun");
  buffer_.reset();
  const int64_t weight_bytes = loading_->finish();
  loading_.reset();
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
  TORCH_CHECK(engine_ && !loading_, "no model is loaded");
  return *engine_;
}

}  // namespace gelato
