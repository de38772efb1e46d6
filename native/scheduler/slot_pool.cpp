#include "scheduler/slot_pool.h"

#include <algorithm>
#include <utility>

namespace gelato {

Slots::Slots(Slots&& other) noexcept
    : pool_(std::exchange(other.pool_, nullptr)), first_(other.first_), count_(other.count_) {}

Slots& Slots::operator=(Slots&& other) noexcept {
  std::swap(pool_, other.pool_);
  std::swap(first_, other.first_);
  std::swap(count_, other.count_);
  return *this;
}

Slots::~Slots() {
  if (pool_ != nullptr) pool_->give_back(first_, count_);
}

Slots SlotPool::take(int64_t count) {
  const auto range = std::ranges::find_if(free_, [&](const auto& entry) { return entry.second >= count; });
  if (range == free_.end()) return {};
  const auto [first, length] = *range;
  free_.erase(range);
  if (length > count) free_.emplace(first + count, length - count);
  return {this, first, count};
}

void SlotPool::give_back(int64_t first, int64_t count) {
  if (const auto after = free_.find(first + count); after != free_.end()) {
    count += after->second;
    free_.erase(after);
  }
  if (auto before = free_.lower_bound(first); before != free_.begin()) {
    --before;
    if (before->first + before->second == first) {
      before->second += count;
      return;
    }
  }
  free_.emplace(first, count);
}

}  // namespace gelato
