#include "engine/upload_batch.h"

#include "ops/device.h"

namespace gelato {
namespace {

ops::Segments to_segments(const std::vector<KeyRange>& ranges, at::Device device) {
  std::vector<ops::Segment> segments;
  segments.reserve(ranges.size());
  for (const KeyRange& range : ranges) {
    segments.push_back({.queries = range.queries, .first_key = range.first_key, .keys = range.keys});
  }
  return {std::move(segments), device};
}

AttentionPlan to_plan(const AttentionRanges& ranges, at::Device device) {
  return {.own = to_segments(ranges.own, device), .shared = to_segments(ranges.shared, device)};
}

}  // namespace

Batch upload_batch(const StepPlan& plan, at::Device device) {
  return {.tokens = ops::upload(plan.tokens, device),
          .positions = ops::upload(plan.positions, device).view({-1, 3}),
          .slots = ops::upload(plan.slots, device),
          .attention = to_plan(plan.attention, device),
          .output_rows = ops::upload(plan.output_rows, device),
          .output_attention = to_plan(plan.output_attention, device)};
}

}  // namespace gelato
