// A row kernel gives each of its items, such as a row or a head, to a team: one thread on the CPU, and on the GPU as
// many lanes as the kernel's `lanes()` asks for.
#pragma once

#include "ops/kernels/values.h"

namespace gelato::kernels {

constexpr int kWarp = 32;
constexpr int kMostLanes = kWarp * kWarp;

GELATO_DEVICE Index divide_up(Index count, Index by) { return (count + by - 1) / by; }
GELATO_DEVICE Index least(Index a, Index b) { return a < b ? a : b; }

// Whole warps, with about `each` values for a lane.
GELATO_DEVICE int warps_for(Index values, Index each) {
  return static_cast<int>(least(divide_up(values, each * kWarp) * kWarp, kMostLanes));
}

// A team of several warps has a block to itself. Smaller teams lie end to end, so that no lane is idle.
GELATO_DEVICE int block_threads(int lanes) { return lanes > kWarp ? lanes : 4 * kWarp; }

// Where a row needs no sum, it is cut into pieces, so that the few rows of a decode step still fill the GPU.
constexpr int kPiece = 2 * kWarp * kPack;
GELATO_DEVICE Index pieces_in(Index width) { return divide_up(width, kPiece); }

struct Piece {
  Index row;
  Index begin;
  Index end;
};

GELATO_DEVICE Piece piece_at(Index item, Index width) {
  const Index begin = item % pieces_in(width) * kPiece;
  return {item / pieces_in(width), begin, least(begin + kPiece, width)};
}

struct Sums {
  float before;  // of the lanes before this one
  float total;
};

struct SingleThread {
  static constexpr int lane = 0;
  static constexpr int lanes = 1;

  static GELATO_DEVICE int start() { return 0; }
  static GELATO_DEVICE int stride() { return kPack; }
  static GELATO_DEVICE Sums sums(float value) { return {0, value}; }
  static GELATO_DEVICE float largest(float value) { return value; }
};

template <typename Thread>
struct Lanes {
  Thread thread;
  int lane;
  int lanes;
  float* shared;  // a value for each warp of the block

  [[nodiscard]] GELATO_DEVICE int start() const { return lane * kPack; }
  [[nodiscard]] GELATO_DEVICE int stride() const { return lanes * kPack; }

  // For a power of two of lanes, or whole warps.
  [[nodiscard]] GELATO_DEVICE Sums sums(float value) const {
    Sums found{0, value};
    for (int distance = 1; distance < lanes && distance < kWarp; distance *= 2) {
      const float other = thread.exchange(found.total, distance);
      if ((lane & distance) != 0) found.before += other;
      found.total += other;
    }
    if (lanes <= kWarp) return found;
    if (lane % kWarp == 0) shared[lane / kWarp] = found.total;
    thread.sync();
    found.total = 0;
    for (int warp = 0; warp < lanes / kWarp; ++warp) {
      if (warp == lane / kWarp) found.before += found.total;
      found.total += shared[warp];
    }
    thread.sync();  // the next sum overwrites `shared`
    return found;
  }

  // For a power of two of lanes, up to a warp.
  [[nodiscard]] GELATO_DEVICE float largest(float value) const {
    for (int distance = 1; distance < lanes; distance *= 2) {
      const float other = thread.exchange(value, distance);
      value = other > value ? other : value;
    }
    return value;
  }
};

template <typename Team>
GELATO_DEVICE float mean_of(Team team, const Pack& sums, Index count) {
  return team.sums((sums.at[0] + sums.at[1]) + (sums.at[2] + sums.at[3])).total / static_cast<float>(count);
}

// What each thread of the grid runs.
template <typename T, typename Kernel, typename Thread>
GELATO_DEVICE void run_in_teams(const Kernel& kernel, Thread thread, float* shared) {  // NOLINT(*-non-const-parameter)
  const int lanes = kernel.lanes();
  const Index place = (static_cast<Index>(thread.block()) * block_threads(lanes)) + thread.index();
  const Index item = place / lanes;
  if (item >= kernel.items) return;
  kernel.template run<T>(Lanes<Thread>{thread, static_cast<int>(place - (item * lanes)), lanes, shared}, item);
}

}  // namespace gelato::kernels
