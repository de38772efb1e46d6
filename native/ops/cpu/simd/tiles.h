#pragma once

#include "ops/cpu/simd/vector.h"

// The micro-kernels, on which both matmul and attention are built.
// NOLINTBEGIN(modernize-avoid-c-arrays): registers
namespace gelato::ops::cpu {

// A left operand's rows are 17 cache lines apart, so that they spread over the cache's sets.
template <typename Operand>
inline constexpr int64_t kMostDepth = 1024 / sizeof(Operand);
template <typename Operand>
inline constexpr int64_t kLeftStride = 1088 / sizeof(Operand);

// sums[rows, panel width] = left[rows, depth] × right[depth, panel width]. A micro-kernel may round `rows` up to 16.
template <typename Left, typename Right>
struct PanelMatmul {
  const Left* left;
  const Right* right;  // in pairs along the depth, if bfloat16
  float* sums;
  int64_t rows;
  int64_t depth;
  bool accumulate;
  // Memory to fetch meanwhile, as large as `right`.
  const void* upcoming;
};

// Keeps Isa::kRows × 2 vectors of sums in registers. Isa::Operand is float for fused multiply-adds, or Bfloat16 for
// Isa::dot_pairs.
template <typename Isa>
struct RegisterTile : Simd<Isa> {
  using S = Simd<Isa>;
  using Floats = S::Floats;
  using Bits = S::Bits;
  using Operand = Isa::Operand;
  static constexpr int64_t kWidth = 2 * S::kLanes;
  static constexpr int64_t kDepthMultiple = 2;
  struct Session {};

  template <typename Right>
  [[gnu::noinline]] static void multiply(const PanelMatmul<Operand, Right> job) {
    const int64_t tiles = (job.rows + Isa::kRows - 1) / Isa::kRows;
    // Each tile fetches its share, a little at each step.
    const int64_t step = ((2 * kWidth * static_cast<int64_t>(sizeof(Right))) + tiles - 1) / tiles;
    const char* upcoming = static_cast<const char*>(job.upcoming);
    // The tiles are even, since one of few rows has too few sums to hide their latency.
    const int64_t least = job.rows / tiles;
    const int64_t larger = job.rows % tiles;
    for (int64_t tile = 0, row = 0; tile < tiles; ++tile) {
      const int64_t rows = least + (tile < larger ? 1 : 0);
      run_rows<Isa::kRows>(rows, job, row, upcoming, step);
      row += rows;
    }
  }

 private:
  template <int kMost, typename Right>
  [[gnu::always_inline]] static void run_rows(int64_t rows, const PanelMatmul<Operand, Right>& job, int64_t first,
                                              const char*& upcoming, int64_t step) {
    if constexpr (kMost > 0) {
      rows == kMost ? run<kMost>(job, first, upcoming, step) : run_rows<kMost - 1>(rows, job, first, upcoming, step);
    }
  }

  template <int kRows, typename Right>
  [[gnu::always_inline]] static void run(const PanelMatmul<Operand, Right>& job, int64_t first, const char*& upcoming,
                                         int64_t step) {
    Floats sums[kRows][2];
    float* const stored = job.sums + (first * kWidth);
#pragma GCC unroll 32
    for (int i = 0; i < 2 * kRows; ++i)
      sums[i / 2][i % 2] = job.accumulate ? S::load(stored + (i * S::kLanes)) : Floats{};
    const Operand* left = job.left + (first * kLeftStride<Operand>);
    const Right* const end = job.right + (job.depth * kWidth);
    for (const Right* right = job.right; right != end; right += 2 * kWidth, left += 2, upcoming += step) {
      __builtin_prefetch(upcoming, 0, 2);
      if constexpr (kWidth * sizeof(Right) > 32) __builtin_prefetch(upcoming + (step / 2), 0, 2);
      add_two(sums, left, right);
    }
#pragma GCC unroll 32
    for (int i = 0; i < 2 * kRows; ++i) S::store(stored + (i * S::kLanes), sums[i / 2][i % 2]);
  }

  template <int kRows>
  [[gnu::always_inline]] static void add_one(Floats (&sums)[kRows][2], const float* left, Floats low, Floats high) {
#pragma GCC unroll 16
    for (int row = 0; row < kRows; ++row) {
      const Floats value = S::splat(left[row * kLeftStride<float>]);
      sums[row][0] = S::multiply_add(sums[row][0], value, low);
      sums[row][1] = S::multiply_add(sums[row][1], value, high);
    }
  }

  template <int kRows>
  [[gnu::always_inline]] static void add_two(Floats (&sums)[kRows][2], const float* left, const float* right) {
    add_one(sums, left, S::load(right), S::load(right + S::kLanes));
    add_one(sums, left + 1, S::load(right + kWidth), S::load(right + kWidth + S::kLanes));
  }

  template <int kRows>
  [[gnu::always_inline]] static void add_two(Floats (&sums)[kRows][2], const float* left, const Bfloat16* right) {
    const auto pairs = [&](int64_t half) { return S::template read<Bits>(right + (half * kWidth)); };
    add_one(sums, left, S::first_of(pairs(0)), S::first_of(pairs(1)));
    asm("" : "+r"(right));  // read them again: to keep them would take two registers more than AVX2 has
    add_one(sums, left + 1, S::second_of(pairs(0)), S::second_of(pairs(1)));
  }

  template <int kRows>
  [[gnu::always_inline]] static void add_two(Floats (&sums)[kRows][2], const Bfloat16* left, const Bfloat16* right) {
    const Bits low = S::template read<Bits>(right);
    const Bits high = S::template read<Bits>(right + kWidth);
#pragma GCC unroll 16
    for (int row = 0; row < kRows; ++row) {
      const Bits pair = Bits{} + S::template read<uint32_t>(left + (row * kLeftStride<Bfloat16>));
      sums[row][0] = Isa::dot_pairs(sums[row][0], low, pair);
      sums[row][1] = Isa::dot_pairs(sums[row][1], high, pair);
    }
  }
};

// Keeps 32 × 32 sums in AMX's registers 0 to 3. Registers 4 and 5 hold the left operand, and 6 and 7 the right.
template <typename Isa>
struct AmxTile : Simd<Isa> {
  using Operand = Bfloat16;
  static constexpr int64_t kWidth = 32;
  static constexpr int64_t kDepthMultiple = 32;
  using Session = Isa::Session;  // makes every register 16 rows of 64 bytes

  static void multiply(const PanelMatmul<Bfloat16, Bfloat16>& job) {
    const int64_t steps = Simd<Isa>::round_up(job.rows, 32) / 32 * (job.depth / kDepthMultiple);
    const int64_t lines = (job.depth + steps - 1) / steps;  // of `upcoming`, at each step
    const char* upcoming = static_cast<const char*>(job.upcoming);
    for (int64_t row = 0; row < job.rows; row += 32) {
      job.rows - row > 16 ? run<true>(job, row, upcoming, lines) : run<false>(job, row, upcoming, lines);
    }
  }

 private:
  static constexpr int64_t kLeftBytes = kLeftStride<Bfloat16> * sizeof(Bfloat16);
  static constexpr int64_t kPanelBytes = kWidth * sizeof(float);  // a row of sums, or of pairs

  template <int kRegister>
  static float* sums_of(float* sums) {
    return sums + (kWidth * 16 * (kRegister / 2)) + (int64_t{16} * (kRegister % 2));
  }

  template <int... kRegisters>
  static void begin(float* sums, bool accumulate) {
    if (accumulate) {
      (Isa::template load<kRegisters>(sums_of<kRegisters>(sums), kPanelBytes), ...);
    } else {
      (Isa::template zero<kRegisters>(), ...);
    }
  }

  template <int... kRegisters>
  static void finish(float* sums) {
    (Isa::template store<kRegisters>(sums_of<kRegisters>(sums), kPanelBytes), ...);
  }

  template <bool kBothHalves>
  static void run(const PanelMatmul<Bfloat16, Bfloat16>& job, int64_t row, const char*& upcoming, int64_t lines) {
    float* const sums = job.sums + (row * kWidth);
    const Bfloat16* const left = job.left + (row * kLeftStride<Bfloat16>);
    kBothHalves ? begin<0, 1, 2, 3>(sums, job.accumulate) : begin<0, 1>(sums, job.accumulate);
    for (int64_t done = 0; done < job.depth; done += kDepthMultiple) {
      Isa::template load<4>(left + done, kLeftBytes);
      Isa::template load<6>(job.right + (done * kWidth), kPanelBytes);
      Isa::template dot<0, 4, 6>();
      Isa::template load<7>(job.right + (done * kWidth) + 32, kPanelBytes);
      Isa::template dot<1, 4, 7>();
      if constexpr (kBothHalves) {
        Isa::template load<5>(left + (16 * kLeftStride<Bfloat16>)+done, kLeftBytes);
        Isa::template dot<2, 5, 6>();
        Isa::template dot<3, 5, 7>();
      }
      for (int64_t line = 0; line < lines; ++line, upcoming += 64) __builtin_prefetch(upcoming, 0, 2);
    }
    kBothHalves ? finish<0, 1, 2, 3>(sums) : finish<0, 1>(sums);
  }
};

}  // namespace gelato::ops::cpu
// NOLINTEND(modernize-avoid-c-arrays)
