#include "ops/segments.h"

#include <algorithm>
#include <utility>

#include "ops/device.h"

namespace gelato::ops {

void Segments::add_to_totals(const Segment& segment) {
  total_queries += segment.queries;
  most_queries = std::max(most_queries, segment.queries);
  most_keys = std::max(most_keys, segment.keys);
}

Segments::Segments(std::vector<Segment> segments, at::Device device) : list(std::move(segments)) {
  const int64_t count = std::ssize(list);
  std::vector<int64_t> table(3 * (count + 1));
  for (int64_t i = 0; i < count; ++i) {
    add_to_totals(list[i]);
    table[i + 1] = total_queries;
    table[count + 1 + i] = list[i].first_key;
    table[count + 2 + i] = list[i].first_key + list[i].keys;  // stays only for the last
    table[(2 * (count + 1)) + i] = list[i].keys;
  }
  const at::Tensor rows = upload(table, device, at::kInt).view({3, -1});
  query_starts = rows[0];
  key_starts = rows[1];
  key_counts = rows[2].narrow(0, 0, count);
}

Segments Segments::slice(int64_t first, int64_t end) const {
  Segments part;
  part.list.assign(list.begin() + first, list.begin() + end);
  for (const Segment& segment : part.list) part.add_to_totals(segment);
  part.query_starts = query_starts.slice(0, first, end + 1).sub(query_starts[first]);
  part.key_starts = key_starts.slice(0, first, end + 1);
  part.key_counts = key_counts.slice(0, first, end);
  return part;
}

}  // namespace gelato::ops
