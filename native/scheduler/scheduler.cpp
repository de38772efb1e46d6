#include "scheduler/scheduler.h"

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>

namespace gelato {

Scheduler::Scheduler(SchedulerOptions options)
    : options_(std::move(options)), pool_(options_.cache_tokens), states_(options_.state_slots) {
  if (options_.state_slots == 1) throw std::invalid_argument("a prefix and a question need a state slot each");
}

void Scheduler::add(Request request) {
  SequenceGroup group;
  for (Question& question : std::exchange(request.questions, {})) {
    if (question.tokens.empty()) throw std::invalid_argument("a question has no tokens");
    // Twice, so that wherever the prefix lies, one side of it has room.
    const int64_t needed = request.prefix_length() + (2 * (std::ssize(question.tokens) + options_.new_tokens));
    if (needed > options_.cache_tokens) {
      throw std::invalid_argument("a prompt needs " + std::to_string(needed) + " cache slots, but there are " +
                                  std::to_string(options_.cache_tokens));
    }
    Sequence& sequence = group.sequences.emplace_back();
    sequence.tokens = std::move(question.tokens);
    sequence.answer.id = question.id;
  }
  if (group.sequences.empty()) throw std::invalid_argument("a screenshot has no questions");
  group.request = std::move(request);
  groups_.push_back(std::move(group));
}

StepPlan Scheduler::schedule() {
  share_budget();
  StepPlan plan;
  for (const SequenceGroup& group : groups_) pack_prefix(group, plan);
  for (const SequenceGroup& group : groups_) pack_questions(group, plan);
  return plan;
}

// Answers under way come first; prompts take the rest strictly in order, so none starves.
void Scheduler::share_budget() {
  int64_t budget = options_.batch_tokens;
  int64_t sequences = 0;
  for (SequenceGroup& group : groups_) {
    for (Sequence& sequence : group.sequences) {
      if (sequence.answer.tokens.empty() || budget == 0) continue;
      sequence.planned = 1;
      --budget;
      ++sequences;
    }
  }
  for (SequenceGroup& group : groups_) {
    const int64_t prefix = group.request.prefix_length();
    if (!plan_prompt(group, prefix, prefix, budget)) return;
    for (Sequence& sequence : group.sequences) {
      if (!sequence.answer.tokens.empty()) continue;
      if (++sequences > kMostSequences) return;
      const int64_t length = std::ssize(sequence.tokens);
      if (!plan_prompt(sequence, length, length + options_.new_tokens, budget)) return;
    }
  }
}

// Returns whether all `length` tokens will be in the cache during this step.
bool Scheduler::plan_prompt(Progress& progress, int64_t length, int64_t reserve, int64_t& budget) {
  if (progress.slots.count == 0) {
    if (options_.state_slots > 0 && progress.state.count == 0) progress.state = states_.take(1);
    if (options_.state_slots > 0 && progress.state.count == 0) return false;
    progress.slots = pool_.take(reserve);
    if (progress.slots.count == 0) return false;
  }
  progress.planned = std::min(length - progress.done, budget);
  budget -= progress.planned;
  return progress.done + progress.planned == length;
}

void Scheduler::release_state(Progress& progress) {
  if (progress.state.count > 0) states_.give_back(std::exchange(progress.state, {}));
}

void Scheduler::pack_prefix(const SequenceGroup& group, StepPlan& plan) const {
  if (group.planned == 0) return;
  const Request& request = group.request;
  const int64_t head = std::ssize(request.head);
  const int64_t end = group.done + group.planned;
  if (const int64_t first = std::max(head, group.done); first < end) {
    plan.images.push_back({.request = request.id,
                           .first_row = std::ssize(plan.tokens) + first - group.done,
                           .first_feature = first - head,
                           .count = end - first});
  }
  if (options_.state_slots > 0) plan.prefix_states.push_back(group.state_rows(std::ssize(plan.tokens), kZeroState));
  for (int64_t i = group.done; i < end; ++i) {
    plan.slots.push_back(group.slots.first + i);
    if (i < head) {
      plan.tokens.push_back(request.head[i]);
      plan.positions.insert(plan.positions.end(), {i, i, i});
    } else {
      plan.tokens.push_back(options_.image_token);
      plan.positions.insert(plan.positions.end(),
                            {head, head + ((i - head) / request.columns), head + ((i - head) % request.columns)});
    }
  }
  plan.attention.own.push_back({.queries = group.planned, .first_key = group.slots.first, .keys = end});
}

void Scheduler::pack_questions(const SequenceGroup& group, StepPlan& plan) const {
  const Request& request = group.request;
  // Text resumes after the image's longer side, not after its token count.
  const int64_t origin = std::ssize(request.head) + std::max(request.rows, request.columns);
  KeyRange shared{.queries = 0, .first_key = group.slots.first, .keys = request.prefix_length()};
  KeyRange shared_by_outputs = shared;
  for (const Sequence& sequence : group.sequences) {
    if (sequence.planned == 0) continue;
    const int64_t end = sequence.done + sequence.planned;
    if (options_.state_slots > 0) {
      plan.question_states.push_back(sequence.state_rows(std::ssize(plan.tokens), group.state_slot()));
    }
    for (int64_t i = sequence.done; i < end; ++i) {
      plan.tokens.push_back(sequence.tokens[i]);
      plan.positions.insert(plan.positions.end(), {origin + i, origin + i, origin + i});
      plan.slots.push_back(sequence.slots.first + i);
    }
    plan.attention.own.push_back({.queries = sequence.planned, .first_key = sequence.slots.first, .keys = end});
    shared.queries += sequence.planned;
    if (sequence.planned < sequence.remaining()) continue;

    plan.output_rows.push_back(std::ssize(plan.tokens) - 1);
    plan.output_attention.own.push_back({.queries = 1, .first_key = sequence.slots.first, .keys = end});
    ++shared_by_outputs.queries;
    Tokens& seen = plan.seen.emplace_back(request.head);
    seen.push_back(options_.image_token);
    seen.insert(seen.end(), sequence.tokens.begin(), sequence.tokens.end());
  }
  if (shared.queries > 0) plan.attention.shared.push_back(shared);
  if (shared_by_outputs.queries > 0) plan.output_attention.shared.push_back(shared_by_outputs);
}

Collected Scheduler::collect(std::span<const int64_t> tokens, std::span<const float> logprobs, double step_ms) {
  Collected collected;
  size_t output = 0;
  for (SequenceGroup& group : groups_) {
    const bool prefix_ran = group.planned > 0;
    group.done += std::exchange(group.planned, 0);
    for (Sequence& sequence : group.sequences) {
      if (prefix_ran || sequence.planned > 0) sequence.waited_ms += step_ms;
      sequence.done += std::exchange(sequence.planned, 0);
      if (sequence.remaining() > 0) continue;
      if (sequence.answer.tokens.empty()) collected.begun.push_back(sequence.answer.id);
      sequence.tokens.push_back(tokens[output]);
      sequence.answer.tokens.push_back(tokens[output]);
      sequence.answer.logprobs.push_back(logprobs[output++]);
      sequence.answer.token_ms.push_back(std::exchange(sequence.waited_ms, 0));
      if (!is_complete(sequence.answer)) continue;
      collected.complete.push_back(sequence.answer);
      pool_.give_back(sequence.slots);
      release_state(sequence);
    }
    group.sequences.remove_if([&](const Sequence& sequence) { return is_complete(sequence.answer); });
    // Questions begin in order, so by then every one has its own copy.
    if (group.sequences.empty() || group.sequences.back().done > 0) release_state(group);
    if (group.sequences.empty()) pool_.give_back(group.slots);
  }
  groups_.remove_if([](const SequenceGroup& group) { return group.sequences.empty(); });
  return collected;
}

bool Scheduler::is_complete(const Answer& answer) const {
  return !answer.tokens.empty() && (std::ssize(answer.tokens) == options_.new_tokens ||
                                    std::ranges::count(options_.end_tokens, answer.tokens.back()) > 0);
}

int64_t Scheduler::backlog() const {
  int64_t tokens = 0;
  for (const SequenceGroup& group : groups_) {
    tokens += group.request.prefix_length() - group.done;
    for (const Sequence& sequence : group.sequences) {
      if (sequence.answer.tokens.empty()) tokens += sequence.remaining();
    }
  }
  return tokens;
}

}  // namespace gelato
