// Each group of rows times its own matrix, in bfloat16 on tensor cores. libtorch has this without a host sync only
// from the H100 on; this one needs sm_80.
#pragma once

#include "ops/kernels/teams.h"

// Arrays are registers, and offsets within a block are 32-bit on purpose.
// NOLINTBEGIN(modernize-avoid-c-arrays, bugprone-implicit-widening-of-multiplication-result)
namespace gelato::kernels {

struct GroupedMatmul {
  static constexpr int kTile = 128;  // rows and columns of the output, per block
  static constexpr int kDepth = 32;  // inputs per stage
  static constexpr int kStages = 3;
  static constexpr int kThreads = 256;  // 2 × 4 warps, each with 64 × 32 of the tile
  static constexpr int kChunk = 8;      // values in 16 bytes; `inputs` and `outputs` are multiples of it
  static constexpr int kStageValues = 2 * kTile * kDepth;
  static constexpr int kSharedValues = kStages * kStageValues;  // 48 KiB
  static constexpr int kFetchRounds = kTile * kDepth / kChunk / kThreads;

  const Bfloat16* input;    // [any, inputs]
  const int* input_rows;    // the row of `input` for each row of the output; null for the same row
  const Bfloat16* weights;  // [groups, inputs, outputs]
  const int* ends;          // the row after each group; rows after the last group are left alone
  Bfloat16* output;         // [rows, outputs]
  int groups;
  int inputs;
  int outputs;

  // The host cannot know the groups' sizes, so it starts blocks for the worst case and the spare ones return.
  [[nodiscard]] GELATO_DEVICE int column_tiles() const { return (outputs + kTile - 1) / kTile; }
  [[nodiscard]] GELATO_DEVICE Index blocks(Index rows) const {
    return ((rows / kTile) + (rows < groups ? rows : groups)) * column_tiles();
  }

  template <typename Thread>
  GELATO_DEVICE void run(Thread thread, Bfloat16* shared) const {
    const Tile tile = find_tile(thread.block());
    if (tile.rows == 0) return;
    const Bfloat16* rows[kFetchRounds];
    find_rows(thread, tile, rows);
    float sums[4][4][4] = {};
    const int steps = (inputs + kDepth - 1) / kDepth;
    // Every step commits a batch of copies, even an empty one, so that counting batches finds the stage.
    for (int step = 1 - kStages; step < steps; ++step) {
      if (step >= 0) {
        thread.template await_copies<kStages - 2>();
        thread.sync();  // this stage has arrived for all, and all have finished with the one about to be overwritten
      }
      const int ahead = step + kStages - 1;
      if (ahead < steps) fetch(thread, tile, rows, ahead * kDepth, shared + (ahead % kStages * kStageValues));
      thread.commit_copies();
      if (step >= 0) multiply(thread, shared + (step % kStages * kStageValues), sums);
    }
    write(thread, tile, sums);
  }

 private:
  struct Tile {
    int group;
    int first_row;
    int rows;
    int first_column;
  };

  [[nodiscard]] GELATO_DEVICE Tile find_tile(int block) const {
    int row_tile = block / column_tiles();
    int begin = 0;
    for (int group = 0; group < groups; ++group) {
      const int end = ends[group];
      const int tiles = (end - begin + kTile - 1) / kTile;
      if (row_tile < tiles) {
        const int first = begin + (row_tile * kTile);
        return {group, first, end - first < kTile ? end - first : kTile, block % column_tiles() * kTile};
      }
      row_tile -= tiles;
      begin = end;
    }
    return {};
  }

  // Places in a stage. Chunks are shuffled within their row, so that eight rows' chunks lie in different banks.
  static GELATO_DEVICE int input_at(int row, int chunk) { return (row * kDepth) + ((chunk ^ (row / 2 % 4)) * kChunk); }
  static GELATO_DEVICE int weight_at(int row, int chunk) {
    return (kTile * kDepth) + (row * kTile) + ((chunk ^ (row % 8)) * kChunk);
  }

  // The rows of the input that this thread copies at every step.
  template <typename Thread>
  GELATO_DEVICE void find_rows(Thread thread, const Tile& tile, const Bfloat16* (&rows)[kFetchRounds]) const {
    GELATO_UNROLL
    for (int round = 0; round < kFetchRounds; ++round) {
      const int row = ((round * kThreads) + thread.index()) / (kDepth / kChunk);
      const int output_row = tile.first_row + (row < tile.rows ? row : 0);
      rows[round] = input + (static_cast<Index>(input_rows != nullptr ? input_rows[output_row] : output_row) * inputs);
    }
  }

  // Whatever lies outside the matrices becomes zero.
  template <typename Thread>
  GELATO_DEVICE void fetch(Thread thread, const Tile& tile, const Bfloat16* const (&rows)[kFetchRounds],
                           int first_input, Bfloat16* stage) const {
    GELATO_UNROLL
    for (int round = 0; round < kFetchRounds; ++round) {
      const int piece = (round * kThreads) + thread.index();
      const int row = piece / (kDepth / kChunk);
      const int row_chunk = piece % (kDepth / kChunk);
      const int along = first_input + (row_chunk * kChunk);
      const bool has_input = row < tile.rows && along < inputs;
      thread.copy_async(stage + input_at(row, row_chunk), rows[round] + (has_input ? along : 0), has_input);

      const int depth = piece / (kTile / kChunk);
      const int column_chunk = piece % (kTile / kChunk);
      const int column = tile.first_column + (column_chunk * kChunk);
      const bool has_weight = first_input + depth < inputs && column < outputs;
      const Index weight_index = (((static_cast<Index>(tile.group) * inputs) + first_input + depth) * outputs) + column;
      thread.copy_async(stage + weight_at(depth, column_chunk), weights + (has_weight ? weight_index : 0), has_weight);
    }
  }

  template <typename Thread>
  static GELATO_DEVICE void multiply(Thread thread, const Bfloat16* stage, float (&sums)[4][4][4]) {
    const int lane = thread.index() % kWarp;
    const int warp = thread.index() / kWarp;
    GELATO_UNROLL
    for (int half = 0; half < kDepth / 16; ++half) {
      // Lanes 0-15 point at 16 rows, and lanes 16-31 at the next chunk of the same rows.
      unsigned columns[2][4];
      GELATO_UNROLL
      for (int pair = 0; pair < 2; ++pair) {
        const int chunk = (warp % 4 * 4) + (pair * 2) + (lane / 16);
        thread.template load_matrices<true>(stage + weight_at((half * 16) + (lane % 16), chunk), columns[pair]);
      }
      GELATO_UNROLL
      for (int m = 0; m < 4; ++m) {
        unsigned rows[4];
        const int row = (warp / 4 * 64) + (m * 16) + (lane % 16);
        thread.template load_matrices<false>(stage + input_at(row, (half * 2) + (lane / 16)), rows);
        GELATO_UNROLL
        for (int n = 0; n < 4; ++n) {
          thread.multiply_add(rows, columns[n / 2][n % 2 * 2], columns[n / 2][(n % 2 * 2) + 1], sums[m][n]);
        }
      }
    }
  }

  struct alignas(4) Pair {
    Bfloat16 first;
    Bfloat16 second;
  };

  template <typename Thread>
  GELATO_DEVICE void write(Thread thread, const Tile& tile, const float (&sums)[4][4][4]) const {
    const int lane = thread.index() % kWarp;
    const int warp = thread.index() / kWarp;
    GELATO_UNROLL
    for (int i = 0; i < 4 * 4 * 2; ++i) {
      const int m = i / 8;
      const int n = i / 2 % 4;
      const int lower = i % 2;
      const int row = (warp / 4 * 64) + (m * 16) + (lower * 8) + (lane / 4);
      const int column = tile.first_column + (warp % 4 * 32) + (n * 8) + (lane % 4 * 2);
      if (row >= tile.rows || column >= outputs) continue;
      Pair pair{};
      narrow(sums[m][n][lower * 2], pair.first);
      narrow(sums[m][n][(lower * 2) + 1], pair.second);
      *reinterpret_cast<Pair*>(output + (static_cast<Index>(tile.first_row + row) * outputs) + column) = pair;
    }
  }
};

}  // namespace gelato::kernels
// NOLINTEND(modernize-avoid-c-arrays, bugprone-implicit-widening-of-multiplication-result)
