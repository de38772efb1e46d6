#include "ops/selection/self_check.h"

#include <ATen/ops/tensor.h>
#include <c10/util/StringUtil.h>

#include <limits>

#include "ops/device.h"
#include "ops/reference/plain.h"
#include "ops/selection/measure.h"

namespace gelato::ops {
namespace {

// Of a value's size plus its tensor's typical size. bfloat16 has 8 bits, and an op rounds a few times.
double tolerance(at::ScalarType dtype) { return dtype == at::kFloat ? 1e-4 : 0.04; }

constexpr double kFailed = std::numeric_limits<double>::infinity();
// A later candidate must win by this much, so that noise does not change the choice from run to run.
constexpr double kClearlyFaster = 0.9;

// For each candidate, its milliseconds, or kFailed. Without a workload, none is tried after the first that passes.
std::vector<double> try_candidates(const TunableOp& tunable, const Ops& base, const at::TensorOptions& options,
                                   std::vector<std::string>& rejected) {
  const trials::Outputs expected = tunable.trial(plain::all(), options);
  std::vector<double> times(tunable.candidates.size(), kFailed);
  for (size_t i = 0; i < times.size(); ++i) {
    Ops ops = base;
    std::string fault;
    try {
      tunable.candidates[i].install(ops);
      fault = fault_of(tunable.trial(ops, options), expected);
      const bool timed = tunable.workload && times.size() > 1;
      if (fault.empty()) times[i] = timed ? best_ms(tunable.workload(ops, options), options.device(), 4, 100) : 0;
    } catch (const std::exception& error) {
      fault = "fails: " + message_of(error);
    }
    if (!fault.empty()) rejected.push_back(tunable.candidates[i].name + ": " + fault);
    if (fault.empty() && !tunable.workload) break;
  }
  return times;
}

}  // namespace

std::string disagreement(const at::Tensor& fast, const at::Tensor& plain) {
  if (fast.sizes() != plain.sizes() || fast.scalar_type() != plain.scalar_type()) {
    return c10::str("is ", fast.scalar_type(), fast.sizes(), ", not ", plain.scalar_type(), plain.sizes());
  }
  const at::Tensor expected = plain.to(at::kFloat);
  const at::Tensor scale = expected.abs().add_(expected.square().mean().sqrt()).add_(1e-20);
  const auto error = fast.to(at::kFloat).sub(expected).abs_().div_(scale).max().item<double>();
  return error <= tolerance(plain.scalar_type()) ? "" : c10::str("is off by ", error, " of its size");  // NaN fails too
}

std::string fault_of(const trials::Outputs& outputs, const trials::Outputs& expected) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string fault = disagreement(outputs[i], expected[i]);
    if (!fault.empty()) return c10::str("output ", i, " ", fault);
  }
  return "";
}

CheckedOps self_check(const std::vector<TunableOp>& tunables, const at::TensorOptions& options,
                      const AllReduce& all_reduce) {
  CheckedOps checked{.ops = plain::all()};
  for (const TunableOp& tunable : tunables) {
    OpChoice& choice = checked.choices.emplace_back(OpChoice{.op = tunable.op, .chosen = "plain"});
    const at::Tensor times =
        at::tensor(try_candidates(tunable, checked.ops, options, choice.rejected), at::dtype(at::kDouble));
    if (tunable.workload && all_reduce) all_reduce(times);
    const Candidate* best = nullptr;
    double to_beat = kFailed;
    for (size_t i = 0; i < tunable.candidates.size(); ++i) {
      const double ms = times.const_data_ptr<double>()[i];
      if (ms >= to_beat) continue;
      best = &tunable.candidates[i];
      to_beat = kClearlyFaster * ms;
    }
    if (best == nullptr) continue;
    best->install(checked.ops);
    choice.chosen = best->name;
  }
  return checked;
}

}  // namespace gelato::ops
