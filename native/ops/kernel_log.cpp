#include "ops/kernel_log.h"

#include <algorithm>
#include <mutex>
#include <utility>

namespace gelato::ops::kernel_log {
namespace {

struct Log {
  std::mutex mutex;
  std::vector<Entry> entries;
  std::ptrdiff_t taken = 0;
};

Log& the_log() {
  static Log log;
  return log;
}

}  // namespace

void ran(std::string_view op, std::string_view kernel) { failed(op, kernel, ""); }

void failed(std::string_view op, std::string_view kernel, std::string_view failure) {
  Log& log = the_log();
  const std::scoped_lock lock(log.mutex);
  const auto same = [&](const Entry& entry) {
    return entry.op == op && entry.kernel == kernel && entry.failure == failure;
  };
  if (std::ranges::any_of(log.entries, same)) return;
  log.entries.push_back({.op = std::string(op), .kernel = std::string(kernel), .failure = std::string(failure)});
}

std::vector<Entry> take_new() {
  Log& log = the_log();
  const std::scoped_lock lock(log.mutex);
  return {log.entries.begin() + std::exchange(log.taken, std::ssize(log.entries)), log.entries.end()};
}

void restart() {
  Log& log = the_log();
  const std::scoped_lock lock(log.mutex);
  std::erase_if(log.entries, [](const Entry& entry) { return entry.failure.empty(); });
  log.taken = 0;
}

}  // namespace gelato::ops::kernel_log
