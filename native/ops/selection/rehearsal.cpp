#include <ATen/ops/full.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <limits>
#include <thread>

#include "ops/cpu/cpu_ops.h"
#include "ops/fused/fused.h"
#include "ops/fused/gpu_attention.h"
#include "ops/reference/plain.h"
#include "ops/selection/selection.h"

namespace gelato::ops {
namespace {

Attended attend_one(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values, bool causal) {
  const Segments whole({{.queries = queries.size(0), .first_key = 0, .keys = keys.size(0)}}, queries.device());
  return plain::attend(queries, keys, values, whole, causal);
}

Attended attend_by_tables(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                          const Segments& segments, bool causal) {
  const int64_t count = segments.key_counts.size(0);
  const int* starts = segments.query_starts.const_data_ptr<int>();
  TORCH_CHECK(starts[0] == 0 && starts[count] == queries.size(0), "the segments do not cover the queries");
  const Attended all{
      .values = at::zeros(queries.sizes(), queries.options()),
      .log_sum_exp =
          at::full({queries.size(1), queries.size(0)}, std::numeric_limits<float>::infinity(), at::kFloat).t()};
  for (int64_t i = 0; i < count; ++i) {
    const int64_t rows = starts[i + 1] - starts[i];
    const int64_t first_key = segments.key_starts.const_data_ptr<int>()[i];
    const int64_t key_count = segments.key_counts.const_data_ptr<int>()[i];
    TORCH_CHECK(rows <= segments.most_queries && key_count <= segments.most_keys, "a segment exceeds its bounds");
    if (key_count == 0) continue;
    const Attended part = attend_one(queries.narrow(0, starts[i], rows), keys.narrow(0, first_key, key_count),
                                     values.narrow(0, first_key, key_count), causal);
    all.values.narrow(0, starts[i], rows).copy_(part.values);
    all.log_sum_exp.narrow(0, starts[i], rows).copy_(part.log_sum_exp);
  }
  return all;
}

// The self-check must pass, so that a fault comes in the midst of a run.
bool faults_armed = false;

// Fails as a GPU might, if GELATO_REHEARSAL_FAULT is `place` and then "hang", "segfault", "error" or "hiccup".
void meet_fault(const std::string& place) {
  const char* named = std::getenv("GELATO_REHEARSAL_FAULT");  // NOLINT(concurrency-mt-unsafe)
  if (!faults_armed || named == nullptr) return;
  if (named == place + " hang") std::this_thread::sleep_for(std::chrono::hours(1));
  if (named == place + " segfault") std::raise(SIGSEGV);
  if (named == place + " hiccup") faults_armed = false;
  TORCH_CHECK(named != place + " error" && named != place + " hiccup", "a rehearsed error in ", place);
}

}  // namespace

// The limits are low enough for the toy screenshots to take every path.
AttentionKernels stand_in_attention() {
  const auto packed = [](const auto&... arguments) {
    meet_fault("packed");
    return attend_by_tables(arguments...);
  };
  const auto dense = [](const auto&... arguments) {
    meet_fault("dense");
    return attend_one(arguments...);
  };
  return {.packed_name = "packed stand-in",
          .packed = packed,
          .dense = DenseKernel{.name = "dense stand-in", .attend = dense, .least_prefix = 32, .least_patches = 100},
          .least_keys_in_part = 32};
}

std::vector<TunableOp> rehearsal_tunables(Purpose purpose) {
  const SharedLauncher launcher = cpu::make_launcher();
  AttentionKernels attention = stand_in_attention();
  if (purpose == Purpose::kFlashOnly) attention.dense.reset();
  std::vector<TunableOp> tunables = gpu_row_tunables(launcher);
  std::ranges::move(attention_tunables(launcher, attention), std::back_inserter(tunables));
  tunables.push_back(epilogue_tunable());
  tunables.push_back(delta_tunable(launcher, /*tensor_cores=*/false));
  tunables.push_back({"mix_experts",
                      trials::mix_experts,
                      {candidate(fused::kLibtorchGroupedMatmul, &Ops::mix_experts,
                                 fused::mix_experts(launcher, fused::libtorch_grouped_matmul(launcher)))}});
  return tunables;
}

CheckedOps rehearse(const at::TensorOptions& options, Purpose purpose) {
  CheckedOps checked = self_check(rehearsal_tunables(purpose), options);
  checked.ops.record = [](const Ops::Work& work) {
    work();  // as the warm-up before a real capture does
    return [work] {
      meet_fault("graph");
      return work();
    };
  };
  checked.ops.records_states = true;
  checked.ops.stages_uploads = true;
  faults_armed = true;
  return checked;
}

}  // namespace gelato::ops
