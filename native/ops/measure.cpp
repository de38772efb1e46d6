#include "ops/measure.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/mm.h>
#include <ATen/ops/randn.h>

#include <algorithm>
#include <limits>

#include "ops/moment.h"

namespace gelato::ops {

double matrix_product_rate(const at::TensorOptions& options) {
  constexpr int kMostRuns = 12;
  constexpr double kMostMs = 2000;
  int64_t side = 8192;
  if (options.device().is_cpu()) side = options.dtype() == at::kFloat ? 2048 : 512;  // bfloat16 can be 300 times slower
  const at::Tensor matrix = at::randn({side, side}, options);
  at::Tensor product = at::empty({side, side}, options);
  double best_ms = std::numeric_limits<double>::infinity();
  double spent_ms = 0;
  for (int run = 0; run < kMostRuns && spent_ms < kMostMs; ++run) {
    const Moment started(options.device());
    at::mm_out(product, matrix, matrix.t());
    const double ms = Moment(options.device()).ms_since(started);
    best_ms = std::min(best_ms, ms);
    spent_ms += ms;
  }
  return 2.0 * static_cast<double>(side * side * side) / (best_ms / 1000);
}

}  // namespace gelato::ops
