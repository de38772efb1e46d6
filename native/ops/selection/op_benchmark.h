#pragma once

#include <string>
#include <vector>

#include "ops/kernel_log.h"
#include "ops/selection/model_work.h"
#include "ops/selection/self_check.h"

namespace gelato::ops {

struct CandidateName {
  std::string op;
  std::string candidate;
};

struct WorkTime {
  std::string name;
  double ms = 0;
  int64_t flops = 0;
  int64_t bytes = 0;
  std::vector<kernel_log::Entry> kernels;
};

// Every candidate of every op, for gpu-check. They are tried one call at a time, since one may kill the process.
class OpBenchmark {
 public:
  explicit OpBenchmark(const at::TensorOptions& options);

  // Each op's reference op comes last, as "plain".
  [[nodiscard]] std::vector<CandidateName> candidates() const;
  // Checks it on the self-check's inputs and then times it at the model's shapes. Throws if it is wrong on either.
  [[nodiscard]] std::vector<WorkTime> examine(const CandidateName& name, const ModelShape& shape) const;

 private:
  at::TensorOptions options_;
  std::vector<TunableOp> tunables_;
};

}  // namespace gelato::ops
