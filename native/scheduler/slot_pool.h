#pragma once

#include <cstdint>
#include <map>

namespace gelato {

// Consecutive slots of the key/value cache, one per token.
struct Slots {
  int64_t first = 0;
  int64_t count = 0;
};

// Hands out contiguous ranges of slots, lowest first, so that memory beyond what is needed is never touched. Ranges
// rather than pages, because libtorch's attention kernels read a sequence's keys from one place.
class SlotPool {
 public:
  explicit SlotPool(int64_t capacity) : free_{{0, capacity}} {}

  // Of no slots if no range is long enough.
  Slots take(int64_t count);
  void give_back(Slots slots);

 private:
  std::map<int64_t, int64_t> free_;  // first slot -> length
};

}  // namespace gelato
