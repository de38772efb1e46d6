#include "ops/selection/measure.h"

#include <ATen/ops/ones.h>
#include <ATen/ops/randn.h>

#include <algorithm>
#include <limits>

#include "ops/timing_event.h"

namespace gelato::ops {
namespace {

constexpr int kMostRuns = 12;
constexpr double kMostMs = 1000;

double rate_of(const Ops::Work& matmul, int64_t side, at::Device device) {
  return 2.0 * static_cast<double>(side * side * side) / (best_ms(matmul, device, kMostRuns, kMostMs) / 1000);
}

}  // namespace

double best_ms(const Ops::Work& work, at::Device device, int most_runs, double most_ms) {
  double best = std::numeric_limits<double>::infinity();
  double spent_ms = 0;
  for (int run = 0; run < most_runs && spent_ms < most_ms; ++run) {
    const TimingEvent started(device);
    work();
    const double ms = TimingEvent(device).ms_since(started);
    best = std::min(best, ms);
    spent_ms += ms;
  }
  return best;
}

double matmul_rate(const Ops& ops, const at::TensorOptions& options) {
  const at::Device device = options.device();
  const int64_t full_side = device.is_cpu() ? 2048 : 8192;
  const at::Tensor matrix = at::randn({full_side, full_side}, options);
  const auto libtorch_rate = [&](int64_t side) {
    const at::Tensor square = matrix.slice(0, 0, side).slice(1, 0, side).contiguous();
    return rate_of([&] { return square.mm(square.t()); }, side, device);
  };
  // Without the instructions for it, libtorch's bfloat16 would take minutes at the full size.
  constexpr double kUsableRate = 1e10;
  double best = libtorch_rate(full_side / 8);
  if (best > kUsableRate) best = std::max(best, libtorch_rate(full_side));
  if (!ops.pack_linear) return best;
  const Matrix packed = ops.pack_linear(matrix.to(at::kBFloat16));
  return std::max(best, rate_of([&] { return ops.linear(matrix, packed, {}, Activation::kNone); }, full_side, device));
}

double memory_rate(at::Device device) {
  const at::Tensor values = at::ones({1 << 16, 1 << 11}, at::device(device).dtype(at::kFloat));
  const double ms = std::min(best_ms([&] { return values.sum(); }, device, kMostRuns, kMostMs),
                             best_ms([&] { return values.mv(values[0]); }, device, kMostRuns, kMostMs));
  return static_cast<double>(values.nbytes()) / (ms / 1000);
}

}  // namespace gelato::ops
