#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ops/ops.h"
#include "ops/selection/trials.h"

namespace gelato::ops {

struct Candidate {
  std::string name;
  std::function<void(Ops&)> install;
};

template <typename Function>
Candidate candidate(const std::string& name, Function Ops::* op, std::type_identity_t<Function> function) {
  return {.name = name, .install = [op, function = std::move(function)](Ops& ops) { ops.*op = function; }};
}

// An op with its fast versions, best first, as in PyTorch's TunableOp.
struct TunableOp {
  std::string op;
  trials::Trial trial;
  std::vector<Candidate> candidates;
  // Makes inputs, and returns work on them. If set, the candidates that pass are timed on it and the fastest is taken.
  std::function<Ops::Work(const Ops& ops, const at::TensorOptions& options)> workload;
};

// Sums a tensor over the ranks of a replica, in place.
using AllReduce = std::function<void(const at::Tensor&)>;

struct OpChoice {
  std::string op;
  std::string chosen;                 // "plain" if no candidate passed
  std::vector<std::string> rejected;  // each with its reason
};

struct CheckedOps {
  Ops ops;
  std::vector<OpChoice> choices;
};

// Starts from the plain ops, and takes for each op the first candidate that agrees with its reference op, or the
// fastest. Timings are summed over the ranks, which would otherwise round differently and part over a token's experts.
CheckedOps self_check(const std::vector<TunableOp>& tunables, const at::TensorOptions& options,
                      const AllReduce& all_reduce = {});

// Why `fast` is not `plain` to within the rounding of their type, or nothing if it is.
std::string disagreement(const at::Tensor& fast, const at::Tensor& plain);
// The first disagreement between two runs of a trial, or nothing.
std::string fault_of(const trials::Outputs& outputs, const trials::Outputs& expected);

}  // namespace gelato::ops
