// The delta rule in chunks of 16 rows, on tensor cores. With S the state where a chunk begins, G the running sum of its
// log-decays, and q and k normalised, what row t writes and reads is
//
//   u[t] = beta[t] (v[t] - exp(G[t]) k[t] S - sum over s < t of exp(G[t] - G[s]) (k[t] · k[s]) u[s])
//   o[t] = exp(G[t]) q[t] S + sum over s <= t of exp(G[t] - G[s]) (q[t] · k[s]) u[s]
//
// DeltaPrepare does all that needs no state, for every chunk at once. DeltaScan then carries the state through them.
#pragma once

#include "ops/kernels/recurrence.h"

// Arrays are registers, and offsets within a block are 32-bit on purpose.
// NOLINTBEGIN(modernize-avoid-c-arrays, bugprone-implicit-widening-of-multiplication-result)
namespace gelato::kernels {

constexpr int kChunkedKeySize = 128;

// Of one chunk of one value head. Queries and keys meet the tensor cores as they are, so their norms are folded in
// here.
struct alignas(16) ChunkTable {
  Bfloat16 solve[kChunkRows][kChunkRows];   // from the rows' errors to u
  Bfloat16 scores[kChunkRows][kChunkRows];  // from u to o
  float key_read[kChunkRows];               // the factors of k S and of q S
  float query_read[kChunkRows];
  float key_write[kChunkRows];  // that of k u in the state where the chunk ends
  float decay;                  // that of S there
};

// A lane's part of a 16 × 16 product: two tiles of 8 columns, each with two neighbours in each of two rows.
struct Fragment {
  float at[2][4];

  static GELATO_DEVICE int row(int lane, int i) { return (lane / 4) + (i / 2 % 2 * 8); }
  static GELATO_DEVICE int column(int lane, int i) { return (i / 4 * 8) + (lane % 4 * 2) + (i % 2); }
  GELATO_DEVICE float& operator[](int i) { return at[i / 4][i % 4]; }

  // As the left operand of the next product, which has the same layout.
  GELATO_DEVICE void pack(unsigned (&left)[4]) const {
    GELATO_UNROLL
    for (int i = 0; i < 4; ++i) left[i] = pair_of(at[i / 2][i % 2 * 2], at[i / 2][(i % 2 * 2) + 1]);
  }
  template <typename Thread>
  GELATO_DEVICE void add(Thread thread, const unsigned (&left)[4], const unsigned (&right)[4]) {
    thread.multiply_add(left, right[0], right[1], at[0]);
    thread.multiply_add(left, right[2], right[3], at[1]);
  }
};

// A block is one warp, for a chunk of a key head.
struct DeltaPrepare {
  static constexpr int kThreads = kWarp;

  Index blocks;
  DeltaOperands in;
  ChunkTable* tables;  // [chunks, value heads]

  using Square = float[kChunkRows][kChunkRows + 1];
  struct Shared {
    Square key_key;
    Square query_key;
    Square query_query;
    Square overlap;  // key_key, normalised and decayed
    float beta[kChunkRows];
    float log_decay[kChunkRows];
    float summed[kChunkRows];
    float key_scale[kChunkRows];
    float query_scale[kChunkRows];
  };

  template <typename Thread>
  GELATO_DEVICE void run(Thread thread, Shared& shared) const {
    const Index index = thread.block() / in.key_heads;
    const Sequences::Chunk chunk = in.sequences.chunk(index);
    const Index first_row = chunk.segment.first_row + chunk.begin;
    const Index group = in.value_heads / in.key_heads;
    const Index first_head = thread.block() % in.key_heads * group;
    multiply(thread, first_row, chunk.end - chunk.begin, first_head, shared);
    for (Index head = first_head; head < first_head + group; ++head) {
      thread.sync();
      fill(thread, first_row, chunk.end - chunk.begin, head, shared, tables[(index * in.value_heads) + head]);
    }
  }

 private:
  template <typename Thread>
  GELATO_DEVICE void multiply(Thread thread, Index first_row, int rows, Index head, Shared& shared) const {
    const int lane = thread.index();
    const auto* heads = static_cast<const Bfloat16*>(in.heads);
    const Bfloat16* first_query = heads + in.query_at(first_row, head);
    const Bfloat16* first_key = heads + in.key_at(first_row, head);
    Fragment key_key{};
    Fragment query_key{};
    Fragment query_query{};
    GELATO_UNROLL
    for (int depth = 0; depth < kChunkedKeySize; depth += 16) {
      unsigned queries[4];
      unsigned keys[4];
      GELATO_UNROLL
      for (int i = 0; i < 4; ++i) {
        const int row = Fragment::row(lane, 2 * i);
        const Index at = (row * in.width()) + depth + Fragment::column(lane, 2 * i);
        queries[i] = row < rows ? *reinterpret_cast<const unsigned*>(first_query + at) : 0;
        keys[i] = row < rows ? *reinterpret_cast<const unsigned*>(first_key + at) : 0;
      }
      const unsigned keys_transposed[4] = {keys[0], keys[2], keys[1], keys[3]};
      const unsigned queries_transposed[4] = {queries[0], queries[2], queries[1], queries[3]};
      key_key.add(thread, keys, keys_transposed);
      query_key.add(thread, queries, keys_transposed);
      query_query.add(thread, queries, queries_transposed);
    }
    GELATO_UNROLL
    for (int i = 0; i < 8; ++i) {
      shared.key_key[Fragment::row(lane, i)][Fragment::column(lane, i)] = key_key[i];
      shared.query_key[Fragment::row(lane, i)][Fragment::column(lane, i)] = query_key[i];
      shared.query_query[Fragment::row(lane, i)][Fragment::column(lane, i)] = query_query[i];
    }
  }

  // Rows past the last neither decay nor write. Lanes 16 to 31 only help with the squares.
  template <typename Thread>
  GELATO_DEVICE void fill(Thread thread, Index first_row, int rows, Index head, Shared& shared,
                          ChunkTable& table) const {
    const int lane = thread.index();
    if (lane < kChunkRows) {
      shared.beta[lane] = lane < rows ? in.beta<Bfloat16>(first_row + lane, head) : 0;
      shared.log_decay[lane] = lane < rows ? in.log_decay<Bfloat16>(first_row + lane, head) : 0;
      shared.key_scale[lane] = DeltaOperands::key_scale(shared.key_key[lane][lane]);
      shared.query_scale[lane] = in.query_scale(shared.query_query[lane][lane]);
    }
    thread.sync();
    if (lane < kChunkRows) {
      float until = 0;
      float after = 0;
      for (int row = 0; row < kChunkRows; ++row) {
        until += row <= lane ? shared.log_decay[row] : 0;
        after += row <= lane ? 0 : shared.log_decay[row];
      }
      shared.summed[lane] = until;
      table.key_read[lane] = exponential(until) * shared.key_scale[lane];
      table.query_read[lane] = exponential(until) * shared.query_scale[lane];
      table.key_write[lane] = exponential(after) * shared.key_scale[lane];
      if (lane == 0) table.decay = exponential(until + after);
    }
    thread.sync();
    const int s = lane % kChunkRows;
    for (int t = lane / kChunkRows; t < kChunkRows; t += kWarp / kChunkRows) {
      const float factor = s <= t ? exponential(shared.summed[t] - shared.summed[s]) * shared.key_scale[s] : 0;
      shared.overlap[t][s] = factor * shared.key_scale[t] * shared.key_key[t][s];
      narrow(factor * shared.query_scale[t] * shared.query_key[t][s], table.scores[t][s]);
    }
    thread.sync();
    if (lane >= kChunkRows) return;
    float solved[kChunkRows];  // column `lane`, by forward substitution
    GELATO_UNROLL
    for (int t = 0; t < kChunkRows; ++t) {
      float error = t == lane ? 1 : 0;
      GELATO_UNROLL
      for (int earlier = 0; earlier < t; ++earlier) error -= shared.overlap[t][earlier] * solved[earlier];
      solved[t] = shared.beta[t] * error;
      narrow(solved[t], table.solve[t][lane]);
    }
  }
};

// A block is 64 columns of a value head of a segment. Each warp keeps 16 of them in its registers, in float32, and
// everything is transposed, so that each product is the left operand of the next and the warps exchange nothing.
struct DeltaScan {
  static constexpr int kColumns = 64;
  static constexpr int kThreads = kColumns / 16 * kWarp;
  static constexpr int kStages = 3;
  static constexpr int kCopied = 8;  // values in 16 bytes; each row is longer by that, to spread over the banks

  Index blocks;
  DeltaOperands in;
  const ChunkTable* tables;

  struct Stage {
    ChunkTable table;
    Bfloat16 queries[kChunkRows][kChunkedKeySize + kCopied];
    Bfloat16 keys[kChunkRows][kChunkedKeySize + kCopied];
    Bfloat16 values[kChunkRows][kColumns + kCopied];
  };
  struct Shared {
    Stage stages[kStages];
  };

  template <typename Thread>
  GELATO_DEVICE void run(Thread thread, Shared& shared) const {
    const Index parts = in.value_size / kColumns;
    const Place place{in.sequences.segments[thread.block() / parts / in.value_heads],
                      thread.block() / parts % in.value_heads, thread.block() % parts * kColumns};
    const Index column = place.first_column + (thread.index() / kWarp * 16);
    Fragment state[kDepths];
    const float* from = in.state(place.segment.from, place.head) + column;
    GELATO_UNROLL
    for (int i = 0; i < 8 * kDepths; ++i) state[i / 8][i % 8] = from[state_at(thread.index() % kWarp, i)];

    // The copies are staged as in GroupedMatmul.
    const int chunks = static_cast<int>(divide_up(place.segment.rows, kChunkRows));
    for (int chunk = 1 - kStages; chunk < chunks; ++chunk) {
      if (chunk >= 0) {
        thread.template await_copies<kStages - 2>();
        thread.sync();
      }
      const int ahead = chunk + kStages - 1;
      if (ahead < chunks) fetch(thread, place, ahead, shared.stages[ahead % kStages]);
      thread.commit_copies();
      if (chunk >= 0) advance(thread, place, chunk, shared.stages[chunk % kStages], state);
    }

    float* to = in.state(place.segment.to, place.head) + column;
    GELATO_UNROLL
    for (int i = 0; i < 8 * kDepths; ++i) to[state_at(thread.index() % kWarp, i)] = state[i / 8][i % 8];
  }

 private:
  static constexpr int kDepths = kChunkedKeySize / 16;
  static constexpr int kTableValues = sizeof(ChunkTable) / sizeof(Bfloat16);
  static_assert(kTableValues <= kThreads * kCopied);

  struct Place {
    Sequences::Segment segment;
    Index head;
    Index first_column;
  };

  [[nodiscard]] GELATO_DEVICE Index state_at(int lane, int i) const {
    return (((i / 8 * 16) + Fragment::column(lane, i % 8)) * in.value_size) + Fragment::row(lane, i % 8);
  }

  // Rows past the segment's end become zero.
  template <typename Thread, int kPadded>
  GELATO_DEVICE void fetch_rows(Thread thread, Index first, int rows, Bfloat16 (&to)[kChunkRows][kPadded]) const {
    constexpr int kInRow = (kPadded / kCopied) - 1;
    const Bfloat16* from = static_cast<const Bfloat16*>(in.heads) + first;
    GELATO_UNROLL
    for (int round = 0; round < kChunkRows * kInRow / kThreads; ++round) {
      const int piece = (round * kThreads) + thread.index();
      const int row = piece / kInRow;
      const int along = piece % kInRow * kCopied;
      thread.copy_async(&to[row][along], from + (row < rows ? (row * in.width()) + along : 0), row < rows);
    }
  }

  template <typename Thread>
  GELATO_DEVICE void fetch(Thread thread, const Place& place, int chunk, Stage& stage) const {
    const Index row = place.segment.first_row + (chunk * kChunkRows);
    const int rows = place.segment.rows - (chunk * kChunkRows);
    fetch_rows(thread, in.query_at(row, place.head), rows, stage.queries);
    fetch_rows(thread, in.key_at(row, place.head), rows, stage.keys);
    fetch_rows(thread, in.value_at(row, place.head) + place.first_column, rows, stage.values);
    const ChunkTable* table = tables + ((place.segment.first_chunk + chunk) * in.value_heads) + place.head;
    const int at = thread.index() * kCopied;
    if (at < kTableValues) {
      thread.copy_async(reinterpret_cast<Bfloat16*>(&stage.table) + at, reinterpret_cast<const Bfloat16*>(table) + at,
                        true);
    }
  }

  // Adds `left` times the transpose of 16 columns of `rows`.
  template <typename Thread, int kWidth>
  static GELATO_DEVICE void add_by_rows(Thread thread, Fragment& sums, const unsigned (&left)[4],
                                        const Bfloat16 (&rows)[kChunkRows][kWidth], int first) {
    const int lane = thread.index() % kWarp;
    unsigned right[4];
    thread.template load_matrices<false>(&rows[(lane % 8) + (lane / 16 * 8)][first + (lane / 8 % 2 * 8)], right);
    sums.add(thread, left, right);
  }

  template <typename Thread>
  GELATO_DEVICE void advance(Thread thread, const Place& place, int chunk, const Stage& stage,
                             Fragment (&state)[kDepths]) const {
    const int lane = thread.index() % kWarp;
    const int first_column = thread.index() / kWarp * 16;
    const ChunkTable& table = stage.table;
    unsigned left[4];
    Fragment error{};
    Fragment read{};
    GELATO_UNROLL
    for (int depth = 0; depth < kDepths; ++depth) {
      state[depth].pack(left);
      add_by_rows(thread, error, left, stage.keys, depth * 16);
      add_by_rows(thread, read, left, stage.queries, depth * 16);
    }
    GELATO_UNROLL
    for (int i = 0; i < 8; ++i) {
      const int row = Fragment::column(lane, i);
      error[i] = widen(stage.values[row][first_column + Fragment::row(lane, i)]) - (table.key_read[row] * error[i]);
      read[i] *= table.query_read[row];
    }
    Fragment written{};
    error.pack(left);
    add_by_rows(thread, written, left, table.solve, 0);
    written.pack(left);
    add_by_rows(thread, read, left, table.scores, 0);
    GELATO_UNROLL
    for (int i = 0; i < 8; ++i) {
      written[i] *= table.key_write[Fragment::column(lane, i)];
      const int row = (chunk * kChunkRows) + Fragment::column(lane, i);
      const Index at = in.output_at(place.segment.first_row + row, place.head) + place.first_column + first_column;
      if (row < place.segment.rows) narrow(read[i], static_cast<Bfloat16*>(in.output)[at + Fragment::row(lane, i)]);
    }
    written.pack(left);
    const float decay = table.decay;
    GELATO_UNROLL
    for (int depth = 0; depth < kDepths; ++depth) {
      unsigned keys[4];
      thread.template load_matrices<true>(&stage.keys[lane % 16][(depth * 16) + (lane / 16 * 8)], keys);
      GELATO_UNROLL
      for (int i = 0; i < 8; ++i) state[depth][i] *= decay;
      state[depth].add(thread, left, keys);
    }
  }
};

}  // namespace gelato::kernels
// NOLINTEND(modernize-avoid-c-arrays, bugprone-implicit-widening-of-multiplication-result)
