#pragma once

#include <algorithm>
#include <cstdint>
#include <list>
#include <optional>
#include <span>
#include <vector>

#include "scheduler/prefix_cache.h"
#include "scheduler/request.h"
#include "scheduler/slot_pool.h"
#include "scheduler/step_plan.h"

namespace gelato {

struct SchedulerOptions {
  int64_t cache_tokens = 0;
  int64_t state_slots = 0;    // for a model with recurrent states: one for each prefix, question and sequence
  int64_t kept_prefixes = 0;  // the most that stay in the cache with no question
  int64_t batch_tokens = 0;
  bool whole_prefixes = false;  // one that does not fit after other prompts waits for the next batch
  int64_t image_token = 0;
  Tokens end_tokens;
};

struct Collected {
  std::vector<int64_t> begun;    // the questions that got their first token
  std::vector<Answer> complete;  // all of a question's at once, in the order of its seeds
  std::vector<int64_t> missed;   // the questions that were dropped, because their cached prefix had been evicted
};

// Continuous batching by a token budget. It is deterministic, so ranks that get the same calls stay in step.
// A sequence reserves its worst case before it starts, and so is never preempted.
//
// A question runs once, in its first sequence, and its further sequences get a copy. An answer leaves the question's
// slots as they are, so if there is no room for a sequence each, the answers take turns in those that there are.
//
// A request takes up a cached prefix only at its turn. Until then the prefix can be evicted, so the first request in
// line always finds room.
class Scheduler {
 public:
  // Bounds the logits, which take a row of the whole vocabulary for each.
  static constexpr int64_t kMostSequences = 256;

  explicit Scheduler(SchedulerOptions options);

  void add(Request request);
  // Forgets those of the questions that it has. Returns the request of each prefix that is thereby left unfinished.
  std::vector<int64_t> abort(std::span<const int64_t> questions);
  // The plan has no tokens if every request has missed its prefix.
  StepPlan schedule();
  // Takes the token chosen for each draw of the last plan.
  Collected collect(std::span<const int64_t> tokens, std::span<const float> logprobs, double step_ms);

  [[nodiscard]] bool idle() const { return groups_.empty(); }
  // Prompt tokens that have not run yet.
  [[nodiscard]] int64_t backlog() const;
  // Of the prefixes that are in the cache, or on their way there.
  [[nodiscard]] std::vector<int64_t> prefix_keys() const;

 private:
  struct Progress {
    Slots slots;
    Slots state;
    int64_t done = 0;     // tokens in the cache
    int64_t planned = 0;  // tokens in the current step
  };
  struct Sequence : Progress {
    std::optional<size_t> answer;  // the one that it is writing
  };
  struct QuestionGroup {
    Question question;
    std::vector<Answer> answers;
    std::list<Sequence> sequences;  // the first always holds as much of the question as has run
    Slots state;                    // after the question, until each of several answers has its own copy
    size_t next_answer = 0;         // the earlier ones have had a sequence
    int64_t unfinished = 0;
    double waited_ms = 0;

    [[nodiscard]] int64_t length() const { return std::ssize(question.tokens); }
    [[nodiscard]] int64_t done() const { return sequences.empty() ? 0 : std::min(sequences.front().done, length()); }
    [[nodiscard]] bool answering() const { return done() == length(); }
    [[nodiscard]] bool lacks_sequences() const { return std::ssize(sequences) < unfinished; }
  };
  struct PrefixGroup : Progress {
    Request request;
    std::list<QuestionGroup> questions;
  };
  struct Chosen {
    std::span<const int64_t> tokens;
    std::span<const float> logprobs;
    double step_ms = 0;
    size_t taken = 0;
  };

  void share_budget(StepPlan& plan);
  void plan_prompts(int64_t budget, StepPlan& plan);
  bool place_prefix(PrefixGroup& prefix);
  void copy_head(PrefixGroup& prefix, StepPlan& plan) const;
  void drop_missed(PrefixGroup& prefix);
  void plan_answers(QuestionGroup& group, int64_t& budget, StepPlan& plan);
  bool plan_question(QuestionGroup& group, int64_t& budget);
  void add_sequences(QuestionGroup& group);
  void assign_answers(QuestionGroup& group);
  void collect_answers(QuestionGroup& group, Chosen& chosen, Collected& collected);
  bool reserve(Progress& progress, int64_t tokens);
  bool reserve_state(Slots& state);
  Slots take(SlotPool& pool, int64_t count);
  bool evict(int64_t kept = 0);
  void release(Progress& progress);
  void release_prefix(PrefixGroup& prefix);
  void release(QuestionGroup& group);
  void release_finished();

  void pack_prefix(const PrefixGroup& prefix, StepPlan& plan) const;
  void pack_questions(const PrefixGroup& prefix, StepPlan& plan) const;
  void pack_sequence(const PrefixGroup& prefix, const QuestionGroup& group, const Sequence& sequence,
                     StepPlan& plan) const;
  [[nodiscard]] bool is_complete(const QuestionGroup& group, const Answer& answer) const;

  SchedulerOptions options_;
  SlotPool pool_;
  SlotPool states_;
  PrefixCache cached_;
  std::vector<int64_t> missed_;
  int64_t sequences_ = 0;
  std::list<PrefixGroup> groups_;
};

}  // namespace gelato
