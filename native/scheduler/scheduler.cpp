#include "scheduler/scheduler.h"

#include <algorithm>
#include <iterator>
#include <set>
#include <stdexcept>
#include <string>
#include <utility>

namespace gelato {

Scheduler::Scheduler(SchedulerOptions options)
    : options_(std::move(options)), pool_(options_.cache_tokens), states_(options_.state_slots) {
  if (options_.state_slots > 0 && options_.state_slots < 3) {
    throw std::invalid_argument("a prefix, a question and an answer need a state slot each");
  }
}

void Scheduler::add(Request request) {
  PrefixGroup prefix;
  for (Question& question : std::exchange(request.questions, {})) {
    if (question.tokens.empty()) throw std::invalid_argument("a question has no tokens");
    if (question.seeds.empty() || question.new_tokens < 1) throw std::invalid_argument("a question wants no answer");
    // Twice, so that wherever the prefix lies, one side of it has room.
    const int64_t needed = request.prefix_length() + (2 * (std::ssize(question.tokens) + question.new_tokens));
    if (needed > options_.cache_tokens) {
      throw std::invalid_argument("a prompt needs " + std::to_string(needed) + " cache slots, but there are " +
                                  std::to_string(options_.cache_tokens));
    }
    QuestionGroup& group = prefix.questions.emplace_back();
    group.answers.assign(question.seeds.size(), {.id = question.id});
    group.unfinished = std::ssize(question.seeds);
    group.question = std::move(question);
  }
  if (prefix.questions.empty()) throw std::invalid_argument("a screenshot has no questions");
  if (request.cached) {
    cached_.touch(request.key);
    prefix.done = request.prefix_length();
  }
  prefix.request = std::move(request);
  groups_.push_back(std::move(prefix));
}

std::vector<int64_t> Scheduler::abort(std::span<const int64_t> questions) {
  if (questions.empty()) return {};
  const std::set<int64_t> ids(questions.begin(), questions.end());
  std::vector<int64_t> cut_short;
  for (PrefixGroup& prefix : groups_) {
    bool wanted = false;
    for (QuestionGroup& group : prefix.questions) {
      if (ids.contains(group.question.id)) group.unfinished = 0;
      wanted |= group.unfinished > 0;
    }
    if (!wanted && prefix.done < prefix.request.prefix_length()) cut_short.push_back(prefix.request.id);
  }
  release_finished();
  return cut_short;
}

StepPlan Scheduler::schedule() {
  StepPlan plan;
  share_budget(plan);
  groups_.remove_if([](const PrefixGroup& prefix) { return prefix.questions.empty(); });
  for (const PrefixGroup& prefix : groups_) pack_prefix(prefix, plan);
  for (const PrefixGroup& prefix : groups_) pack_questions(prefix, plan);
  return plan;
}

// Answers under way come first.
void Scheduler::share_budget(StepPlan& plan) {
  int64_t budget = options_.batch_tokens;
  for (PrefixGroup& prefix : groups_) {
    for (QuestionGroup& group : prefix.questions) {
      if (group.answering()) plan_answers(group, budget, plan);
    }
  }
  plan_prompts(budget, plan);
}

// Strictly in order, so that none starves.
void Scheduler::plan_prompts(int64_t budget, StepPlan& plan) {
  const int64_t for_prompts = budget;
  for (PrefixGroup& prefix : groups_) {
    const int64_t length = prefix.request.prefix_length();
    if (options_.whole_prefixes && prefix.done == 0 && length > budget && budget < for_prompts) return;
    if (prefix.slots.count == 0 && !place_prefix(prefix)) {
      if (!prefix.request.cached) return;
      drop_missed(prefix);
      continue;
    }
    if (prefix.done == 0) copy_head(prefix, plan);
    prefix.planned = std::min(length - prefix.done, budget);
    budget -= prefix.planned;
    if (prefix.done + prefix.planned < length) return;
    for (QuestionGroup& group : prefix.questions) {
      if (!group.answering() && !plan_question(group, budget)) return;
      if (group.lacks_sequences()) return;  // it has the first claim to any room
    }
  }
}

bool Scheduler::place_prefix(PrefixGroup& prefix) {
  const Request& request = prefix.request;
  if (!request.cached) {
    if (!reserve(prefix, request.prefix_length())) return false;
    // Already, since no later request has its turn before the step that ends this prefix.
    if (request.key != 0) cached_.insert({.key = request.key, .slots = prefix.slots, .state = prefix.state});
    return true;
  }
  const std::optional<CachedPrefix> found = cached_.acquire(request.key);
  if (!found) return false;
  if (found->slots.count != request.prefix_length()) throw std::invalid_argument("a key names another prefix");
  prefix.slots = found->slots;
  prefix.state = found->state;
  return true;
}

// Takes as much of the text before the image as an earlier prefix has run. A recurrent state is not kept at that point.
void Scheduler::copy_head(PrefixGroup& prefix, StepPlan& plan) const {
  if (options_.whole_prefixes || options_.state_slots > 0) return;
  const Tokens& head = prefix.request.head;
  int64_t source = 0;
  // The first of equals, since a later one's copy may itself be a part of this plan.
  for (auto earlier = groups_.begin(); &*earlier != &prefix; ++earlier) {
    if (earlier->request.cached) continue;  // it counts as done even in the step that computes it
    const int64_t alike = std::ranges::mismatch(head, earlier->request.head).in1 - head.begin();
    if (const int64_t shared = std::min(alike, earlier->done); shared > prefix.done) {
      prefix.done = shared;
      source = earlier->slots.first;
    }
  }
  for (int64_t i = 0; i < prefix.done; ++i) {
    plan.copy_from.push_back(source + i);
    plan.copy_to.push_back(prefix.slots.first + i);
  }
}

void Scheduler::drop_missed(PrefixGroup& prefix) {
  for (const QuestionGroup& group : std::exchange(prefix.questions, {})) missed_.push_back(group.question.id);
}

void Scheduler::plan_answers(QuestionGroup& group, int64_t& budget, StepPlan& plan) {
  add_sequences(group);
  assign_answers(group);
  for (Sequence& sequence : group.sequences) {
    for (; sequence.done < group.length(); ++sequence.done) {
      plan.copy_from.push_back(group.sequences.front().slots.first + sequence.done);
      plan.copy_to.push_back(sequence.slots.first + sequence.done);
    }
    sequence.planned = std::min<int64_t>(1, budget);
    budget -= sequence.planned;
  }
}

// Returns whether the whole question will be in the cache during this step.
bool Scheduler::plan_question(QuestionGroup& group, int64_t& budget) {
  if (group.answers.size() > 1 && !reserve_state(group.state)) return false;
  add_sequences(group);
  if (group.sequences.empty()) return false;
  Sequence& first = group.sequences.front();
  first.planned = std::min(group.length() - first.done, budget);
  budget -= first.planned;
  return first.done + first.planned == group.length();
}

// One for each unfinished answer, as far as there is room.
void Scheduler::add_sequences(QuestionGroup& group) {
  while (group.lacks_sequences() && sequences_ < kMostSequences) {
    Sequence sequence;
    if (!reserve(sequence, group.length() + group.question.new_tokens)) return;
    group.sequences.push_back(sequence);
    ++sequences_;
  }
}

// Gives each idle sequence an answer that is waiting, or else releases it.
void Scheduler::assign_answers(QuestionGroup& group) {
  for (Sequence& sequence : group.sequences) {
    if (sequence.answer && !is_complete(group, group.answers[*sequence.answer])) continue;
    size_t& next = group.next_answer;
    while (next < group.answers.size() && is_complete(group, group.answers[next])) ++next;
    if (next < group.answers.size()) {
      sequence.answer = next++;
      sequence.done = std::min(sequence.done, group.length());
    } else {
      release(sequence);
      --sequences_;
    }
  }
  group.sequences.remove_if([](const Sequence& sequence) { return sequence.slots.count == 0; });
}

// Takes all or nothing.
bool Scheduler::reserve(Progress& progress, int64_t tokens) {
  if (reserve_state(progress.state)) progress.slots = take(pool_, tokens);
  if (progress.slots.count == 0) release(progress);
  return progress.slots.count > 0;
}

bool Scheduler::reserve_state(Slots& state) {
  if (options_.state_slots == 0) return true;
  if (state.count == 0) state = take(states_, 1);
  return state.count > 0;
}

Slots Scheduler::take(SlotPool& pool, int64_t count) {
  Slots slots = pool.take(count);
  while (slots.count == 0 && evict()) slots = pool.take(count);
  return slots;
}

bool Scheduler::evict(int64_t kept) {
  const std::optional<CachedPrefix> evicted = cached_.evict(kept);
  if (!evicted) return false;
  pool_.give_back(evicted->slots);
  states_.give_back(evicted->state);
  return true;
}

void Scheduler::release_prefix(PrefixGroup& prefix) {
  const int64_t key = prefix.request.key;
  if (key == 0 || prefix.slots.count == 0) {
    release(prefix);
  } else if (prefix.done < prefix.request.prefix_length()) {
    cached_.erase(key);
    release(prefix);
  } else {
    cached_.release(key);
    evict(options_.kept_prefixes);
  }
}

void Scheduler::release(Progress& progress) {
  pool_.give_back(std::exchange(progress.slots, {}));
  states_.give_back(std::exchange(progress.state, {}));
}

void Scheduler::release(QuestionGroup& group) {
  sequences_ -= std::ssize(group.sequences);
  for (Sequence& sequence : std::exchange(group.sequences, {})) release(sequence);
  states_.give_back(std::exchange(group.state, {}));
}

void Scheduler::release_finished() {
  for (PrefixGroup& prefix : groups_) {
    for (QuestionGroup& group : prefix.questions) {
      const auto has_own_state = [&](const Sequence& sequence) { return sequence.done > group.length(); };
      if (group.unfinished == 0) {
        release(group);
      } else if (!group.lacks_sequences() && std::ranges::all_of(group.sequences, has_own_state)) {
        states_.give_back(std::exchange(group.state, {}));
      }
    }
    prefix.questions.remove_if([](const QuestionGroup& group) { return group.unfinished == 0; });
    if (prefix.questions.empty()) {
      release_prefix(prefix);
    } else if (prefix.request.key == 0 && prefix.questions.back().done() > 0) {
      // Questions begin in order, so every one has its own copy.
      states_.give_back(std::exchange(prefix.state, {}));
    }
  }
  groups_.remove_if([](const PrefixGroup& prefix) { return prefix.questions.empty(); });
}

Collected Scheduler::collect(std::span<const int64_t> tokens, std::span<const float> logprobs, double step_ms) {
  Collected collected{.missed = std::exchange(missed_, {})};
  Chosen chosen{.tokens = tokens, .logprobs = logprobs, .step_ms = step_ms};
  for (PrefixGroup& prefix : groups_) {
    const bool prefix_ran = prefix.planned > 0;
    prefix.done += std::exchange(prefix.planned, 0);
    for (QuestionGroup& group : prefix.questions) {
      if (prefix_ran || (!group.sequences.empty() && group.sequences.front().planned > 0)) group.waited_ms += step_ms;
      collect_answers(group, chosen, collected);
    }
  }
  release_finished();
  return collected;
}

void Scheduler::collect_answers(QuestionGroup& group, Chosen& chosen, Collected& collected) {
  const auto extend = [&](Answer& answer, double ms) {
    answer.tokens.push_back(chosen.tokens[chosen.taken]);
    answer.logprobs.push_back(chosen.logprobs[chosen.taken++]);
    answer.token_ms.push_back(ms);
    if (is_complete(group, answer)) --group.unfinished;
  };
  for (Sequence& sequence : group.sequences) {
    if (sequence.planned == 0) continue;
    sequence.done += std::exchange(sequence.planned, 0);
    if (sequence.answer) {
      extend(group.answers[*sequence.answer], chosen.step_ms);
    } else if (sequence.done == group.length()) {
      collected.begun.push_back(group.question.id);
      for (Answer& answer : group.answers) extend(answer, group.waited_ms);
    }
  }
  if (group.answering()) assign_answers(group);
  if (group.unfinished == 0) std::ranges::move(group.answers, std::back_inserter(collected.complete));
}

bool Scheduler::is_complete(const QuestionGroup& group, const Answer& answer) const {
  return std::ssize(answer.tokens) == group.question.new_tokens ||
         std::ranges::count(options_.end_tokens, answer.tokens.back()) > 0;
}

int64_t Scheduler::backlog() const {
  int64_t tokens = 0;
  for (const PrefixGroup& prefix : groups_) {
    tokens += prefix.request.prefix_length() - prefix.done;
    for (const QuestionGroup& group : prefix.questions) tokens += group.length() - group.done();
  }
  return tokens;
}

std::vector<int64_t> Scheduler::prefix_keys() const {
  std::vector<int64_t> keys = cached_.keys();
  for (const PrefixGroup& prefix : groups_) {
    const Request& request = prefix.request;
    if (request.key != 0 && !request.cached && prefix.slots.count == 0) keys.push_back(request.key);
  }
  return keys;
}

}  // namespace gelato
