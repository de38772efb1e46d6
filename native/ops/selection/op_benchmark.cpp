#include "ops/selection/op_benchmark.h"

#include <ATen/Context.h>

#include <algorithm>

#include "ops/reference/plain.h"
#include "ops/selection/measure.h"
#include "ops/selection/selection.h"

namespace gelato::ops {
namespace {

// Calls are timed in a row, so that the device need not wait for each launch.
double ms_a_call(const Ops::Work& work, at::Device device) {
  constexpr int kCalls = 8;
  const auto calls = [&] {
    for (int i = 1; i < kCalls; ++i) work();
    return work();
  };
  return best_ms(calls, device, 5, 200) / kCalls;
}

std::vector<ModelWork> seeded_work(const std::string& op, const Ops& ops, const ModelShape& shape,
                                   const at::TensorOptions& options) {
  at::Generator generator = at::globalContext().defaultGenerator(options.device());
  generator.set_current_seed(1);
  return model_work(op, ops, shape, options);
}

// An op hides the failure of a kernel that it can do without.
std::vector<kernel_log::Entry> take_kernels(const std::string& op) {
  std::vector<kernel_log::Entry> entries = kernel_log::take_new();
  for (const kernel_log::Entry& entry : entries)
    TORCH_CHECK(entry.failure.empty(), entry.kernel, " failed ", entry.failure);
  std::erase_if(entries, [&](const kernel_log::Entry& entry) { return entry.op != op; });
  kernel_log::restart();
  return entries;
}

}  // namespace

OpBenchmark::OpBenchmark(const at::TensorOptions& options)
    : options_(options), tunables_(gpu_tunables(options, Purpose::kBenchmark)) {
  for (TunableOp& tunable : tunables_) tunable.candidates.push_back({.name = "plain", .install = [](Ops& /*ops*/) {}});
}

std::vector<CandidateName> OpBenchmark::candidates() const {
  std::vector<CandidateName> names;
  for (const TunableOp& tunable : tunables_) {
    for (const Candidate& candidate : tunable.candidates)
      names.push_back({.op = tunable.op, .candidate = candidate.name});
  }
  return names;
}

std::vector<WorkTime> OpBenchmark::examine(const CandidateName& name, const ModelShape& shape) const {
  const auto tunable = std::ranges::find(tunables_, name.op, &TunableOp::op);
  TORCH_CHECK(tunable != tunables_.end(), "there is no op ", name.op);
  const auto candidate = std::ranges::find(tunable->candidates, name.candidate, &Candidate::name);
  TORCH_CHECK(candidate != tunable->candidates.end(), name.op, " has no candidate ", name.candidate);
  const Ops reference = plain::all();
  Ops ops = reference;
  candidate->install(ops);

  const std::string fault = fault_of(tunable->trial(ops, options_), tunable->trial(reference, options_));
  TORCH_CHECK(fault.empty(), fault);
  take_kernels(name.op);

  const std::vector<ModelWork> works = seeded_work(name.op, ops, shape, options_);
  const std::vector<ModelWork> expected = seeded_work(name.op, reference, shape, options_);
  std::vector<WorkTime> times;
  for (size_t i = 0; i < works.size(); ++i) {
    const ModelWork& work = works[i];
    const std::string mismatch = disagreement(work.work(), expected[i].work());
    TORCH_CHECK(mismatch.empty(), work.name, " ", mismatch);
    const double ms = ms_a_call(work.work, options_.device());
    times.push_back(
        {.name = work.name, .ms = ms, .flops = work.flops, .bytes = work.bytes, .kernels = take_kernels(name.op)});
  }
  return times;
}

}  // namespace gelato::ops
