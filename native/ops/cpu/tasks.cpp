#include "ops/cpu/tasks.h"

#include <ATen/Parallel.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>

namespace gelato::ops::cpu {
namespace {

// Less work than this does not repay waking a thread.
constexpr int64_t kLeastThreadCost = 1 << 17;

void* thread_scratch() {
  struct alignas(64) Scratch {
    std::array<std::byte, kScratchBytes> bytes;
  };
  thread_local const auto kScratch = std::make_unique<Scratch>();
  return kScratch.get();
}

}  // namespace

Rows rows_of(const at::Tensor& tensor, int64_t offset) {
  if (!tensor.defined()) return {};
  return {.data = static_cast<std::byte*>(tensor.data_ptr()) + (offset * tensor.element_size()),
          .stride = tensor.stride(0),
          .bfloat16 = tensor.scalar_type() == at::kBFloat16};
}

void run_strips(const std::vector<Strip>& strips, int64_t least, int64_t most,
                const std::function<void(const Task& task, void* scratch)>& run) {
  int64_t cost_left = 0;
  for (const Strip& strip : strips) cost_left += strip.pieces * strip.piece_cost;
  const int64_t threads = std::clamp<int64_t>(cost_left / kLeastThreadCost, 1, at::get_num_threads());

  std::vector<Task> tasks;
  for (int64_t index = 0; index < std::ssize(strips); ++index) {
    const auto [pieces, cost] = strips[index];
    for (int64_t first = 0; first < pieces; first = tasks.back().end) {
      const int64_t fair = threads == 1 ? most : std::clamp(cost_left / (2 * threads * cost), least, most);
      const int64_t taken = divide_up(pieces - first, divide_up(pieces - first, fair));
      tasks.push_back({.strip = index, .first = first, .end = first + taken});
      cost_left -= taken * cost;
    }
  }
  std::atomic<size_t> next = 0;
  at::parallel_for(0, threads, 1, [&](int64_t /*begin*/, int64_t /*end*/) {
    for (size_t task = next++; task < tasks.size(); task = next++) run(tasks[task], thread_scratch());
  });
}

}  // namespace gelato::ops::cpu
