#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ops/ops.h"
#include "ops/trials.h"

namespace gelato::ops {

struct Candidate {
  std::string name;
  std::function<void(Ops&)> install;
};

template <typename Function>
Candidate candidate(const std::string& name, Function Ops::* op, std::type_identity_t<Function> function) {
  return {.name = name, .install = [op, function = std::move(function)](Ops& ops) { ops.*op = function; }};
}

// The fast versions of one op, best first.
struct Contest {
  std::string op;
  trials::Trial trial;
  std::vector<Candidate> candidates;
};

struct OpChoice {
  std::string op;
  std::string chosen;                 // "plain" if no candidate passed
  std::vector<std::string> rejected;  // each with its reason
};

struct CheckedOps {
  Ops ops;
  std::vector<OpChoice> choices;
};

// Starts from the plain ops, and takes for each contest the first candidate that agrees with its twin.
CheckedOps self_check(const std::vector<Contest>& contests, const at::TensorOptions& options);

// Why `fast` is not `plain` to within the rounding of their type, or nothing if it is.
std::string disagreement(const at::Tensor& fast, const at::Tensor& plain);

}  // namespace gelato::ops
