#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace gelato::ops {

struct Gpu {
  std::string name;
  bool has_bfloat16 = false;
  int64_t total_bytes = 0;
  int64_t free_bytes = 0;
  std::optional<std::string> fault;  // why CUDA could not open the card, which then has no free bytes
};

// In CUDA's order, with those that are full or taken. Empty without a driver, or in a build without CUDA.
// Throws if there is a driver that CUDA cannot use, such as one that is too old.
// Resets each card for this process, so it is for a process that holds no tensors.
std::vector<Gpu> visible_gpus();

}  // namespace gelato::ops
