#pragma once

#include "models/batch.h"
#include "ops/device.h"
#include "scheduler/step_plan.h"

namespace gelato {

inline ops::Segments upload_ranges(const std::vector<KeyRange>& ranges, at::Device device) {
  std::vector<ops::Segment> segments;
  segments.reserve(ranges.size());
  for (const auto& [queries, first_key, keys] : ranges) segments.push_back({queries, first_key, keys});
  return {std::move(segments), device};
}

inline std::vector<ops::StateSegments> upload_states(const StepPlan& plan, at::Device device) {
  std::vector<ops::StateSegments> batches;
  for (const std::vector<StateRows>* sequences : {&plan.prefix_states, &plan.question_states}) {
    std::vector<ops::StateSegment> segments;
    for (const auto& [first_row, count, from, to] : *sequences) segments.push_back({first_row, count, from, to});
    if (!segments.empty()) batches.emplace_back(std::move(segments), device);
  }
  return batches;
}

// The plan as tensors on the device, without its images.
inline Batch upload_batch(const StepPlan& plan, at::Device device) {
  const auto attention = [&](const AttentionRanges& ranges) {
    return AttentionPlan{.own = upload_ranges(ranges.own, device), .shared = upload_ranges(ranges.shared, device)};
  };
  return {.tokens = ops::upload(plan.tokens, device),
          .positions = ops::upload(plan.positions, device).view({-1, 3}),
          .slots = ops::upload(plan.slots, device),
          .attention = attention(plan.attention),
          .recurrence = upload_states(plan, device),
          .output_rows = ops::upload(plan.output_rows, device),
          .output_attention = attention(plan.output_attention)};
}

}  // namespace gelato
