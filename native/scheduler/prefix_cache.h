#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <vector>

#include "scheduler/slot_pool.h"

namespace gelato {

struct CachedPrefix {
  int64_t key = 0;
  Slots slots;
  Slots state;
};

// The prefixes that stay in their slots for later questions. One that is in use is never evicted.
class PrefixCache {
 public:
  // It is in use until its `release`.
  void insert(const CachedPrefix& prefix);
  std::optional<CachedPrefix> acquire(int64_t key);
  void release(int64_t key);
  // Makes it the most recently used, if it is there.
  void touch(int64_t key);
  void erase(int64_t key);
  // Takes out the least recently used, if more than `kept` are idle.
  std::optional<CachedPrefix> evict(int64_t kept = 0);

  [[nodiscard]] std::vector<int64_t> keys() const;

 private:
  struct Entry : CachedPrefix {
    int64_t users = 0;
  };

  std::list<Entry>::iterator find(int64_t key);

  std::list<Entry> entries_;  // the least recently used first
};

}  // namespace gelato
