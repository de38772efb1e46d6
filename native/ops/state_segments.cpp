#include "ops/state_segments.h"

#include <algorithm>
#include <utility>

#include "ops/device.h"
#include "ops/kernels/recurrence.h"

namespace gelato::ops {

StateSegments::StateSegments(std::vector<StateSegment> segments, at::Device device) : list(std::move(segments)) {
  std::vector<int64_t> entries;
  std::vector<int64_t> owners;
  for (int64_t i = 0; i < std::ssize(list); ++i) {
    const auto [first_row, rows, from, to] = list[i];
    entries.insert(entries.end(), {first_row, rows, from, to, std::ssize(owners)});
    owners.insert(owners.end(), kernels::divide_up(rows, kernels::kChunkRows), i);
    most_rows = std::max(most_rows, rows);
  }
  chunks = std::ssize(owners);
  entries.insert(entries.end(), owners.begin(), owners.end());
  table = upload(entries, device, at::kInt);
}

}  // namespace gelato::ops
