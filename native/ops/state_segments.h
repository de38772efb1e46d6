#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <vector>

namespace gelato::ops {

// Consecutive rows of one sequence. They begin at the recurrent state in slot `from`, and leave theirs in slot `to`.
struct StateSegment {
  int64_t first_row = 0;
  int64_t rows = 0;
  int64_t from = 0;
  int64_t to = 0;
};

// Segments that may run side by side: none reads a state that another writes.
struct StateSegments {
  StateSegments(std::vector<StateSegment> segments, at::Device device);

  std::vector<StateSegment> list;
  int64_t most_rows = 0;
  int64_t chunks = 0;
  at::Tensor table;  // on the device, as kernels::Sequences reads it
};

}  // namespace gelato::ops
