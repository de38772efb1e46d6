#pragma once

#include <cstdint>
#include <list>
#include <span>
#include <vector>

#include "scheduler/request.h"
#include "scheduler/slot_pool.h"
#include "scheduler/step_plan.h"

namespace gelato {

struct SchedulerOptions {
  int64_t cache_tokens = 0;
  int64_t state_slots = 0;  // for a model with recurrent states: one for a prefix, and one for each of its questions
  int64_t batch_tokens = 0;
  int64_t new_tokens = 0;
  int64_t image_token = 0;
  Tokens end_tokens;
};

struct Collected {
  std::vector<int64_t> begun;  // the questions that got their first token
  std::vector<Answer> complete;
};

// Continuous batching by a token budget. It is deterministic, so ranks that get the same calls stay in step.
// A sequence reserves its worst case before it starts, and so is never preempted.
class Scheduler {
 public:
  // Bounds the logits, which take a row of the whole vocabulary for each.
  static constexpr int64_t kMostSequences = 256;

  explicit Scheduler(SchedulerOptions options);

  void add(Request request);
  StepPlan schedule();
  // Takes the token chosen for each output row of the last plan.
  Collected collect(std::span<const int64_t> tokens, std::span<const float> logprobs, double step_ms);

  [[nodiscard]] bool idle() const { return groups_.empty(); }
  // Prompt tokens that have not run yet.
  [[nodiscard]] int64_t backlog() const;

 private:
  struct Progress {
    Slots slots;
    Slots state;
    int64_t done = 0;     // tokens in the cache
    int64_t planned = 0;  // tokens in the current step

    [[nodiscard]] int64_t state_slot() const { return kReservedStates + state.first; }
    [[nodiscard]] StateRows state_rows(int64_t first_row, int64_t initial) const {
      return {.first_row = first_row, .count = planned, .from = done == 0 ? initial : state_slot(), .to = state_slot()};
    }
  };
  struct Sequence : Progress {
    Tokens tokens;  // the question, then the answer so far
    Answer answer;
    double waited_ms = 0;

    [[nodiscard]] int64_t remaining() const { return std::ssize(tokens) - done; }
  };
  struct SequenceGroup : Progress {
    Request request;
    std::list<Sequence> sequences;
  };

  void share_budget();
  bool plan_prompt(Progress& progress, int64_t length, int64_t reserve, int64_t& budget);
  void release_state(Progress& progress);
  void pack_prefix(const SequenceGroup& group, StepPlan& plan) const;
  void pack_questions(const SequenceGroup& group, StepPlan& plan) const;
  [[nodiscard]] bool is_complete(const Answer& answer) const;

  SchedulerOptions options_;
  SlotPool pool_;
  SlotPool states_;
  std::list<SequenceGroup> groups_;
};

}  // namespace gelato
