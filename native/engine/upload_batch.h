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

// The plan as tensors on the device, without its images.
inline Batch upload_batch(const StepPlan& plan, at::Device device) {
  const auto attention = [&](const AttentionRanges& ranges) {
    return AttentionPlan{.own = upload_ranges(ranges.own, device), .shared = upload_ranges(ranges.shared, device)};
  };
  return {.tokens = ops::upload(plan.tokens, device),
          .positions = ops::upload(plan.positions, device).view({-1, 3}),
          .slots = ops::upload(plan.slots, device),
          .attention = attention(plan.attention),
          .output_rows = ops::upload(plan.output_rows, device),
          .output_attention = attention(plan.output_attention)};
}

}  // namespace gelato
