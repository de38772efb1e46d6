#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>

#include "models/batch.h"
#include "scheduler/step_plan.h"

namespace gelato {

// Replays steps that only decode, whose time on a GPU would otherwise go to launching kernels. A recording has fixed
// shapes, so each step is padded to a power of two, with rows that write to a spare cache slot.
class DecodeGraphs {
 public:
  using Forward = std::function<at::Tensor(const Batch&)>;

  DecodeGraphs(const Runtime& runtime, Forward forward, int64_t spare_slot);

  static bool can_run(const StepPlan& plan) { return plan.output_rows.size() == plan.tokens.size(); }
  // The logits, valid until the next call.
  at::Tensor run(const StepPlan& plan);

 private:
  struct Recording {
    Batch batch;
    ops::Ops::Work replay;
    int replays = 0;
  };

  [[nodiscard]] StepPlan padded(const StepPlan& plan, size_t rows) const;

  const Runtime* runtime_;
  Forward forward_;
  int64_t spare_slot_;
  std::map<std::array<int64_t, 3>, Recording> recordings_;  // by rows, and the bounds on own and shared keys
};

}  // namespace gelato
