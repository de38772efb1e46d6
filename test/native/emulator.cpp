#include "emulator.h"

#include <c10/util/Exception.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <deque>
#include <functional>
#include <limits>
#include <span>
#include <utility>
#include <vector>

// NOLINTBEGIN(modernize-avoid-c-arrays): the kernels' registers
namespace gelato::testing {
namespace {

using kernels::Bfloat16;
using kernels::kWarp;

struct Copy {
  Bfloat16* to;
  const Bfloat16* from;  // null for zeros
};

// What a lane shows to the others of its warp.
struct Offer {
  float value = 0;
  const Bfloat16* row = nullptr;
  std::array<unsigned, 6> registers{};
};

constexpr Offer kNoOffer{.value = std::numeric_limits<float>::quiet_NaN()};

struct Fiber {
  ucontext_t context{};
  std::vector<char> stack = std::vector<char>(size_t{1} << 16);
  bool finished = false;
  int64_t meetings = 0;
  int64_t barriers = 0;
  std::array<Offer, 2> offers;  // by turns, so that a fast lane does not overwrite what a slow one has yet to read
  std::vector<Copy> uncommitted;
  std::deque<std::vector<Copy>> pending;
};

class Block {
 public:
  explicit Block(int threads) : fibers_(threads) {}

  // Each warp runs as far as it can before the next starts, which brings out a missing barrier.
  void run(const std::function<void(int)>& body) {
    body_ = &body;
    running = this;
    for (Fiber& fiber : fibers_) {
      fiber.finished = false;
      fiber.meetings = fiber.barriers = 0;
      fiber.pending.clear();
      getcontext(&fiber.context);
      fiber.context.uc_stack = {.ss_sp = fiber.stack.data(), .ss_flags = 0, .ss_size = fiber.stack.size()};
      fiber.context.uc_link = &scheduler_;
      makecontext(&fiber.context, enter, 0);
    }
    while (!std::ranges::all_of(fibers_, &Fiber::finished)) {
      const int64_t before = progress_;
      for (int first = 0; first < std::ssize(fibers_); first += kWarp) run_warp(first);
      TORCH_CHECK(progress_ > before, "the threads of a block wait for each other for ever");
    }
  }

  Fiber& fiber(int index) { return fibers_[index]; }

  void barrier(int index) {
    const int64_t count = ++fibers_[index].barriers;
    wait(index,
         [&] { return std::ranges::all_of(fibers_, [&](const Fiber& other) { return other.barriers >= count; }); });
  }

  // Returns what each lane of the warp offered. A lane that has returned is not waited for, and offers NaN.
  std::array<const Offer*, kWarp> meet(int index, const Offer& offer) {
    const int64_t count = ++fibers_[index].meetings;
    fibers_[index].offers.at(count % 2) = offer;
    const std::span<Fiber> warp(&fibers_[index - (index % kWarp)], kWarp);
    wait(index, [&] {
      return std::ranges::all_of(warp, [&](const Fiber& other) { return other.meetings >= count || other.finished; });
    });
    std::array<const Offer*, kWarp> offers{};
    std::ranges::transform(warp, offers.begin(), [&](const Fiber& lane) {
      return lane.meetings >= count ? &lane.offers.at(count % 2) : &kNoOffer;
    });
    return offers;
  }

 private:
  static void enter() {
    const int index = running->current_;
    (*running->body_)(index);
    running->fibers_[index].finished = true;
    ++running->progress_;
  }

  void run_warp(int first) {
    for (int64_t before = -1; before != progress_;) {
      before = progress_;
      for (current_ = first; current_ < first + kWarp; ++current_) {
        if (!fibers_[current_].finished) swapcontext(&scheduler_, &fibers_[current_].context);
      }
    }
  }

  template <typename Condition>
  void wait(int index, Condition holds) {
    ++progress_;
    while (!holds()) swapcontext(&fibers_[index].context, &scheduler_);
  }

  static inline Block* running = nullptr;
  std::vector<Fiber> fibers_;
  ucontext_t scheduler_{};
  const std::function<void(int)>* body_ = nullptr;
  int current_ = 0;
  int64_t progress_ = 0;
};

constexpr Bfloat16 kNan{0x7fc0};

// The counterpart of GpuThread in native/ops/kernels/gpu.cu.
struct Thread {
  Block* team;
  int block_index;
  int thread_index;

  [[nodiscard]] int block() const { return block_index; }
  [[nodiscard]] int index() const { return thread_index; }
  [[nodiscard]] int lane() const { return thread_index % kWarp; }
  void sync() const { team->barrier(thread_index); }

  [[nodiscard]] float exchange(float value, int distance) const {
    return team->meet(thread_index, {.value = value}).at(lane() ^ distance)->value;
  }

  // A copy spoils its target at once and lands as late as it may, so reading too early or too late gives NaN.
  void copy_async(Bfloat16* to, const Bfloat16* from, bool present) const {
    std::fill_n(to, 8, kNan);
    team->fiber(thread_index).uncommitted.push_back({.to = to, .from = present ? from : nullptr});
  }
  void commit_copies() const {
    Fiber& fiber = team->fiber(thread_index);
    fiber.pending.push_back(std::exchange(fiber.uncommitted, {}));
  }
  template <int kStillPending>
  void await_copies() const {
    for (auto& pending = team->fiber(thread_index).pending; std::ssize(pending) > kStillPending; pending.pop_front()) {
      for (const auto& [to, from] : pending.front()) {
        for (int i = 0; i < 8; ++i) to[i] = from != nullptr ? from[i] : Bfloat16{0};
      }
    }
  }

  // Lanes 8m to 8m + 7 give the rows of matrix m. Each lane gets two neighbours from row lane / 4.
  template <bool kTransposed>
  void load_matrices(const Bfloat16* row, unsigned (&out)[4]) const {
    const auto lanes = team->meet(thread_index, {.row = row});
    for (int matrix = 0; matrix < 4; ++matrix) {
      const auto at = [&](int y, int x) -> unsigned {
        return lanes.at((8 * matrix) + (kTransposed ? x : y))->row[kTransposed ? y : x].bits;
      };
      out[matrix] = at(lane() / 4, lane() % 4 * 2) | (at(lane() / 4, (lane() % 4 * 2) + 1) << 16);
    }
  }

  // m16n8k16.
  void multiply_add(const unsigned (&a)[4], unsigned b0, unsigned b1, float (&sums)[4]) const {
    const auto lanes = team->meet(thread_index, {.registers = {a[0], a[1], a[2], a[3], b0, b1}});
    const auto value = [&](int line, int k, int held_in) {
      const unsigned pair = lanes.at((line % 8 * 4) + (k % 8 / 2))->registers.at(held_in);
      return kernels::widen(Bfloat16{static_cast<unsigned short>(pair >> (k % 2 * 16))});
    };
    for (int i = 0; i < 4; ++i) {
      const int row = (lane() / 4) + (i / 2 * 8);
      const int column = (lane() % 4 * 2) + (i % 2);
      for (int k = 0; k < 16; ++k) sums[i] += value(row, k, (row / 8) + (k / 8 * 2)) * value(column, k, 4 + (k / 8));
    }
  }
};

class Emulator : public ops::Launcher {
 public:
  void launch(const ops::RowKernel& kernel, at::ScalarType dtype) override {
    std::vector<float> shared(kernels::kMostLanes / kWarp, kernels::widen(kNan));
    const auto [blocks, threads] = ops::grid_of(kernel);
    TORCH_CHECK(threads % kWarp == 0 && threads <= kernels::kMostLanes, "a GPU has no block of ", threads, " threads");
    run_grid(blocks, threads, [&](Thread thread) {
      std::visit(
          [&](const auto& known) {
            dtype == at::kFloat ? kernels::run_in_teams<float>(known, thread, shared.data())
                                : kernels::run_in_teams<Bfloat16>(known, thread, shared.data());
          },
          kernel);
    });
  }

  void launch(const kernels::GroupedMatmul& kernel, int64_t rows) override {
    std::vector<Bfloat16> shared(kernels::GroupedMatmul::kSharedValues, kNan);
    std::fill_n(kernel.output, rows * kernel.outputs, kNan);  // what it leaves alone must not matter
    run_grid(kernel.blocks(rows), kernels::GroupedMatmul::kThreads,
             [&](Thread thread) { kernel.run(thread, shared.data()); });
  }

  void launch(const ops::ChunkKernel& kernel) override {
    std::visit(
        [&]<typename Kernel>(const Kernel& known) {
          typename Kernel::Shared shared{};
          run_grid(known.blocks, Kernel::kThreads, [&](Thread thread) {
            if (thread.index() == 0) std::memset(&shared, 0xff, sizeof(shared));  // NaN in either type
            known.run(thread, shared);
          });
        },
        kernel);
  }

 private:
  static void run_grid(int64_t blocks, int threads, const std::function<void(Thread)>& body) {
    Block team(threads);
    for (int block = 0; block < blocks; ++block) {
      team.run([&](int index) { body({.team = &team, .block_index = block, .thread_index = index}); });
    }
  }
};

}  // namespace

ops::SharedLauncher make_emulator() { return std::make_shared<Emulator>(); }

}  // namespace gelato::testing
// NOLINTEND(modernize-avoid-c-arrays)
