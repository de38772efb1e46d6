#include "ops/kernel_log.h"

#include <algorithm>
#include <mutex>
#include <utility>

namespace gelato::ops::kernel_log {
namespace {

std::mutex log_mutex;
std::vector<Entry> logged;
std::ptrdiff_t taken = 0;

}  // namespace

void ran(std::string_view op, std::string_view kernel) { failed(op, kernel, ""); }

void failed(std::string_view op, std::string_view kernel, std::string_view failure) {
  const std::scoped_lock lock(log_mutex);
  const auto same = [&](const Entry& entry) {
    return entry.op == op && entry.kernel == kernel && entry.failure == failure;
  };
  if (std::ranges::any_of(logged, same)) return;
  logged.push_back({.op = std::string(op), .kernel = std::string(kernel), .failure = std::string(failure)});
}

std::vector<Entry> take_new() {
  const std::scoped_lock lock(log_mutex);
  return {logged.begin() + std::exchange(taken, std::ssize(logged)), logged.end()};
}

void restart() {
  const std::scoped_lock lock(log_mutex);
  std::erase_if(logged, [](const Entry& entry) { return entry.failure.empty(); });
  taken = 0;
}

}  // namespace gelato::ops::kernel_log
