#pragma once

#include <cstdint>
#include <map>

namespace gelato {

class SlotPool;

// Consecutive slots of the key/value cache, one per token, given back on destruction.
class Slots {
 public:
  Slots() = default;
  Slots(SlotPool* pool, int64_t first, int64_t count) : pool_(pool), first_(first), count_(count) {}
  Slots(const Slots&) = delete;
  Slots& operator=(const Slots&) = delete;
  Slots(Slots&& other) noexcept;
  Slots& operator=(Slots&& other) noexcept;
  ~Slots();

  explicit operator bool() const { return pool_ != nullptr; }
  [[nodiscard]] int64_t first() const { return first_; }

 private:
  SlotPool* pool_ = nullptr;
  int64_t first_ = 0;
  int64_t count_ = 0;
};

// Hands out contiguous ranges of slots, lowest first, so that memory beyond what is needed is never touched. Ranges
// rather than pages, because libtorch's attention kernels read a sequence's keys from one place.
class SlotPool {
 public:
  explicit SlotPool(int64_t capacity) : free_{{0, capacity}} {}

  // Empty if no range is long enough.
  Slots take(int64_t count);

 private:
  friend class Slots;
  void give_back(int64_t first, int64_t count);

  std::map<int64_t, int64_t> free_;  // first slot -> length
};

}  // namespace gelato
