#include "ops/self_check.h"

#include <c10/util/StringUtil.h>

#include "ops/device.h"
#include "ops/plain.h"

namespace gelato::ops {
namespace {

// Of a value's size plus its tensor's typical size. bfloat16 has 8 bits, and an op rounds a few times.
double tolerance(at::ScalarType dtype) { return dtype == at::kFloat ? 1e-4 : 0.04; }

std::string fault_of(const Contest& contest, const Ops& ops, const at::TensorOptions& options,
                     const trials::Outputs& expected) {
  const trials::Outputs outputs = contest.trial(ops, options);
  for (size_t i = 0; i < outputs.size(); ++i) {
    const std::string fault = disagreement(outputs[i], expected[i]);
    if (!fault.empty()) return c10::str("output ", i, " ", fault);
  }
  return "";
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

CheckedOps self_check(const std::vector<Contest>& contests, const at::TensorOptions& options) {
  CheckedOps checked{.ops = plain::all()};
  for (const Contest& contest : contests) {
    OpChoice& choice = checked.choices.emplace_back(OpChoice{.op = contest.op, .chosen = "plain"});
    const trials::Outputs expected = contest.trial(plain::all(), options);
    for (const Candidate& candidate : contest.candidates) {
      Ops with_candidate = checked.ops;
      std::string fault;
      try {
        candidate.install(with_candidate);
        fault = fault_of(contest, with_candidate, options, expected);
      } catch (const std::exception& error) {
        fault = "fails: " + message_of(error);
      }
      if (fault.empty()) {
        checked.ops = with_candidate;
        choice.chosen = candidate.name;
        break;
      }
      choice.rejected.push_back(candidate.name + ": " + fault);
    }
  }
  return checked;
}

}  // namespace gelato::ops
