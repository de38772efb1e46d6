#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <vector>

namespace gelato::ops {

// Consecutive rows of the queries, and the consecutive keys that they attend to.
struct Segment {
  int64_t queries = 0;
  int64_t first_key = 0;
  int64_t keys = 0;
};

// The sequences of a packed batch, on the host and as flash attention takes them.
struct Segments {
  Segments() = default;
  Segments(std::vector<Segment> segments, at::Device device);

  // The segments from `first` to before `end`, for queries that begin at their first row.
  [[nodiscard]] Segments slice(int64_t first, int64_t end) const;

  std::vector<Segment> list;
  int64_t total_queries = 0;
  int64_t most_queries = 0;
  int64_t most_keys = 0;
  // On the device, int32.
  at::Tensor query_starts;  // one more than the segments
  at::Tensor key_starts;    // likewise, but in any order and with gaps
  at::Tensor key_counts;

 private:
  void add_to_totals(const Segment& segment);
};

}  // namespace gelato::ops
