#include "engine/decode_graphs.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "engine/upload_batch.h"
#include "ops/selection/self_check.h"

namespace gelato {
namespace {

// The second replay is the first on other inputs than were recorded.
constexpr int kCheckedReplays = 2;

// Keys are split into parts by this bound, so it must hold at every replay, and should be close.
int64_t key_bound(const ops::Segments& segments) {
  return static_cast<int64_t>(std::bit_ceil(std::max<uint64_t>(segments.most_keys, 128)));
}

void overwrite(ops::Segments& fixed, const ops::Segments& next) {
  fixed.list = next.list;
  fixed.key_starts.copy_(next.key_starts);
  fixed.key_counts.copy_(next.key_counts);
}

void overwrite(std::vector<ops::StateSegments>& fixed, const std::vector<ops::StateSegments>& next) {
  for (size_t i = 0; i < fixed.size(); ++i) {
    fixed[i].list = next[i].list;
    fixed[i].table.copy_(next[i].table);
  }
}

// The same step, but leaving every recurrent state as it is. Its keys and values can be written twice without harm.
StepPlan dry_run(StepPlan plan) {
  for (StateRows& rows : plan.question_states) rows.to = kSpareState;
  return plan;
}

}  // namespace

DecodeGraphs::DecodeGraphs(const Runtime& runtime, Forward forward, int64_t spare_slot)
    : runtime_(&runtime), forward_(std::move(forward)), spare_slot_(spare_slot) {}

// Every row gets a shared range of its own, since the number of ranges is part of the shape.
StepPlan DecodeGraphs::padded(const StepPlan& plan, size_t rows) const {
  StepPlan result{.tokens = plan.tokens, .positions = plan.positions, .slots = plan.slots};
  result.tokens.resize(rows, 0);
  result.positions.resize(3 * rows, 0);
  result.slots.resize(rows, spare_slot_);
  result.attention.own = plan.attention.own;
  for (const KeyRange& range : plan.attention.shared) {
    result.attention.shared.insert(result.attention.shared.end(), range.queries,
                                   {.queries = 1, .first_key = range.first_key, .keys = range.keys});
  }
  const KeyRange spare{.queries = 1, .first_key = spare_slot_, .keys = 1};
  result.attention.own.resize(rows, spare);
  result.attention.shared.resize(rows, spare);
  result.question_states = plan.question_states;
  while (!plan.question_states.empty() && result.question_states.size() < rows) {
    result.question_states.push_back({.first_row = std::ssize(result.question_states), .count = 1});
  }
  result.output_rows.resize(rows);
  std::iota(result.output_rows.begin(), result.output_rows.end(), 0);
  return result;
}

at::Tensor DecodeGraphs::run(const StepPlan& plan) {
  const size_t rows = std::bit_ceil(plan.tokens.size());
  const at::Device device = runtime_->options.device();
  const StepPlan full = padded(plan, rows);
  const Batch next = upload_batch(full, device);
  const int64_t own_bound = key_bound(next.attention.own);
  const int64_t shared_bound = key_bound(next.attention.shared);
  Recording& recording = recordings_[{static_cast<int64_t>(rows), own_bound, shared_bound}];
  Batch& batch = recording.batch;
  if (recording.replay) {
    batch.tokens.copy_(next.tokens);
    batch.positions.copy_(next.positions);
    batch.slots.copy_(next.slots);
    overwrite(batch.attention.own, next.attention.own);
    overwrite(batch.attention.shared, next.attention.shared);
  } else {
    batch = next;
    batch.recurrence = upload_states(full, device);
    batch.attention.own.most_keys = own_bound;
    batch.attention.shared.most_keys = shared_bound;
  }
  batch.output_attention = batch.attention;

  const int64_t outputs = std::ssize(plan.tokens);
  at::Tensor expected;
  if (recording.replays < kCheckedReplays) {  // both recording and checking run the step once more
    ++recording.replays;
    overwrite(batch.recurrence, upload_states(dry_run(full), device));
    if (!recording.replay) recording.replay = runtime_->ops.record([this, &batch] { return forward_(batch); });
    expected = forward_(batch).narrow(0, 0, outputs);
  }
  overwrite(batch.recurrence, next.recurrence);
  const at::Tensor logits = recording.replay().narrow(0, 0, outputs);
  const std::string fault = expected.defined() ? ops::disagreement(logits, expected) : "";
  TORCH_CHECK(fault.empty(), "a replayed step ", fault);
  return logits;
}

}  // namespace gelato
