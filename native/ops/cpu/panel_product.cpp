#include "ops/cpu/panel_product.h"

#ifdef __x86_64__
#include <immintrin.h>

#include <algorithm>
#include <array>
#include <vector>

namespace gelato::ops::cpu {
namespace {

constexpr int64_t kTileRows = 6;  // with two vectors a row, 12 of the 16 registers
constexpr int64_t kDepth = 512;
constexpr int64_t kFetchAhead = 512;  // values

// A few rows times one panel, over part of the inputs.
struct Tile {
  const float* rows;  // [depth, kTileRows]
  const float* panel;
  const float* start;  // what the sums begin from
  int64_t start_stride;
  float* output;
  int64_t output_stride;
  int64_t depth;
  const float* upcoming;  // weights to fetch from memory meanwhile
  int64_t upcoming_stride;
};

// NOLINTBEGIN(portability-simd-intrinsics, modernize-avoid-c-arrays): std::array drops a vector type's alignment
template <int kRows>
__attribute__((target("avx2,fma"))) void multiply(const Tile& tile) {
  __m256 sums[kRows][2];
#pragma GCC unroll 6
  for (int row = 0; row < kRows; ++row) {
    sums[row][0] = _mm256_loadu_ps(tile.start + (row * tile.start_stride));
    sums[row][1] = _mm256_loadu_ps(tile.start + (row * tile.start_stride) + 8);
  }
  const float* values = tile.rows;
  const float* upcoming = tile.upcoming;
  const int64_t upcoming_stride = tile.upcoming_stride;
  const float* const end = tile.panel + (tile.depth * kPanel);
#pragma GCC unroll 4
  for (const float* weights = tile.panel; weights != end; weights += kPanel, values += kTileRows) {
    __builtin_prefetch(upcoming, 0, 2);
    upcoming += upcoming_stride;
    const __m256 left = _mm256_loadu_ps(weights);
    const __m256 right = _mm256_loadu_ps(weights + 8);
#pragma GCC unroll 6
    for (int row = 0; row < kRows; ++row) {
      const __m256 value = _mm256_set1_ps(values[row]);
      sums[row][0] = _mm256_fmadd_ps(value, left, sums[row][0]);
      sums[row][1] = _mm256_fmadd_ps(value, right, sums[row][1]);
    }
  }
  float* const output = tile.output;
  const int64_t output_stride = tile.output_stride;
#pragma GCC unroll 6
  for (int row = 0; row < kRows; ++row) {
    _mm256_storeu_ps(output + (row * output_stride), sums[row][0]);
    _mm256_storeu_ps(output + (row * output_stride) + 8, sums[row][1]);
  }
}
// NOLINTEND(portability-simd-intrinsics, modernize-avoid-c-arrays)

constexpr std::array kMultiply = {multiply<1>, multiply<2>, multiply<3>, multiply<4>, multiply<5>, multiply<6>};
constexpr std::array<float, kPanel> kZeros{};

void fetch_rows(const float* first, int64_t stride, int64_t rows) {
  for (int64_t row = 0; row < rows; ++row) __builtin_prefetch(first + (row * stride), 1, 2);
}

// From [rows, depth] to [tiles, depth, kTileRows].
void interleave(const float* input, int64_t stride, int64_t rows, int64_t depth, float* tiles) {
  for (int64_t row = 0; row < rows; ++row) {
    float* lane = tiles + (row / kTileRows * depth * kTileRows) + (row % kTileRows);
    for (int64_t i = 0; i < depth; ++i) lane[i * kTileRows] = input[(row * stride) + i];
  }
}

}  // namespace

bool panels_suit_processor() {
  const bool libtorch_should_win = __builtin_cpu_supports("avx512f") && __builtin_cpu_is("intel");
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && !libtorch_should_win;
}

void PanelProduct::run(int64_t first_row, int64_t rows, int64_t first_panel, int64_t end_panel) const {
  const int64_t tiles = (rows + kTileRows - 1) / kTileRows;
  // With one tile the weights are read once, and are best read straight through.
  const int64_t passes = tiles == 1 ? 1 : (inputs + kDepth - 1) / kDepth;
  const int64_t pass_depth = (inputs + passes - 1) / passes;
  thread_local std::vector<float> interleaved;
  interleaved.resize(std::max<size_t>(interleaved.size(), tiles * pass_depth * kTileRows));

  for (int64_t done = 0; done < inputs; done += pass_depth) {
    const int64_t depth = std::min(pass_depth, inputs - done);
    interleave(input + (first_row * inputs) + done, inputs, rows, depth, interleaved.data());
    for (int64_t panel = first_panel; panel < end_panel; ++panel) {
      const float* weights = panels + (((panel * inputs) + done) * kPanel);
      const float* first_sums = bias != nullptr ? bias + (panel * kPanel) : kZeros.data();
      // Each tile fetches its share of the next panel.
      const float* next = panel + 1 < end_panel ? weights + (inputs * kPanel) : weights;
      const int64_t share = (kPanel + tiles - 1) / tiles;
      for (int64_t tile = 0; tile < tiles; ++tile) {
        float* sums = output + ((first_row + (tile * kTileRows)) * outputs) + (panel * kPanel);
        const int64_t tile_rows = std::min(kTileRows, rows - (tile * kTileRows));
        fetch_rows(sums + kPanel, outputs, tile_rows);
        kMultiply.at(tile_rows - 1)(
            {.rows = &interleaved[tile * depth * kTileRows],
             .panel = weights,
             .start = done == 0 ? first_sums : sums,
             .start_stride = done == 0 ? 0 : outputs,
             .output = sums,
             .output_stride = outputs,
             .depth = depth,
             .upcoming = tiles == 1 ? weights + kFetchAhead : next + (std::min(tile * share, kPanel - share) * depth),
             .upcoming_stride = share});
      }
    }
  }
}

}  // namespace gelato::ops::cpu
#else
namespace gelato::ops::cpu {

bool panels_suit_processor() { return false; }
void PanelProduct::run(int64_t /*first_row*/, int64_t /*rows*/, int64_t /*first_panel*/, int64_t /*end_panel*/) const {}

}  // namespace gelato::ops::cpu
#endif
