#include "scheduler/prefix_cache.h"

#include <algorithm>

namespace gelato {

void PrefixCache::insert(const CachedPrefix& prefix) { entries_.push_back({prefix, 1}); }

std::optional<CachedPrefix> PrefixCache::acquire(int64_t key) {
  const auto entry = find(key);
  if (entry == entries_.end()) return std::nullopt;
  ++entry->users;
  return *entry;
}

void PrefixCache::release(int64_t key) {
  --find(key)->users;
  touch(key);
}

void PrefixCache::touch(int64_t key) {
  if (const auto entry = find(key); entry != entries_.end()) entries_.splice(entries_.end(), entries_, entry);
}

void PrefixCache::erase(int64_t key) { entries_.erase(find(key)); }

std::optional<CachedPrefix> PrefixCache::evict(int64_t kept) {
  if (std::ranges::count(entries_, 0, &Entry::users) <= kept) return std::nullopt;
  const auto oldest = std::ranges::find(entries_, 0, &Entry::users);
  const Entry evicted = *oldest;
  entries_.erase(oldest);
  return evicted;
}

std::vector<int64_t> PrefixCache::keys() const {
  std::vector<int64_t> keys(entries_.size());
  std::ranges::transform(entries_, keys.begin(), &Entry::key);
  return keys;
}

std::list<PrefixCache::Entry>::iterator PrefixCache::find(int64_t key) {
  return std::ranges::find(entries_, key, &Entry::key);
}

}  // namespace gelato
