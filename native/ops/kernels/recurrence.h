// The row kernels of Gated DeltaNet. ops/ops.h says what each computes.
#pragma once

#include "ops/kernels/norms.h"

// NOLINTBEGIN(modernize-avoid-c-arrays): registers
namespace gelato::kernels {

constexpr int kChunkRows = 16;
constexpr int kTaps = 4;
constexpr float kL2Epsilon = 1e-6F;

GELATO_DEVICE float sigmoid(float value) { return 1 / (1 + exponential(-value)); }

// The table of ops/state_segments.h: the segments, then for each chunk of rows the number of its segment.
struct Sequences {
  struct Segment {
    int first_row;
    int rows;
    int from;
    int to;
    int first_chunk;
  };
  struct Chunk {
    Segment segment;
    int begin;  // both count from the segment's first row
    int end;
  };

  const Segment* segments;
  Index count;

  [[nodiscard]] GELATO_DEVICE Chunk chunk(Index index) const {
    const Segment segment = segments[reinterpret_cast<const int*>(segments + count)[index]];
    const int begin = static_cast<int>(index - segment.first_chunk) * kChunkRows;
    return {segment, begin, static_cast<int>(least(begin + kChunkRows, segment.rows))};
  }
};

// An item is a piece of the channels of a chunk. Only a segment's first chunk touches the state, so `to` may be `from`.
struct Convolve {
  Index items;
  Sequences sequences;
  Index width;
  const void* input;
  Index input_stride;
  const void* weight;
  void* states;
  void* output;

  static GELATO_DEVICE int lanes() { return kPiece / kPack; }

  template <typename T, typename Team>
  GELATO_DEVICE void run(Team team, Index item) const {
    const Piece piece = piece_at(item, width);
    const Sequences::Chunk chunk = sequences.chunk(piece.row);
    for (Index at = piece.begin + team.start(); at < piece.end; at += team.stride()) {
      Pack weights[kTaps];
      Pack window[kTaps];
      GELATO_UNROLL
      for (int tap = 0; tap < kTaps; ++tap) {
        weights[tap] = load<T>(weight, (tap * width) + at);
        if (tap > 0) window[tap] = row_at<T>(chunk.segment, chunk.begin - kTaps + tap, at);
      }
      for (int row = chunk.begin; row < chunk.end; ++row) {
        Pack sum{};
        GELATO_UNROLL
        for (int tap = 0; tap < kTaps; ++tap) {
          window[tap] = tap + 1 < kTaps ? window[(tap + 1) % kTaps] : row_at<T>(chunk.segment, row, at);
          for (int i = 0; i < kPack; ++i) sum.at[i] += weights[tap].at[i] * window[tap].at[i];
        }
        sum = rounded_pack<T>(sum);
        for (float& value : sum.at) value *= sigmoid(value);
        store<T>(output, ((chunk.segment.first_row + row) * width) + at, sum);
      }
      // Each kept row comes from a later one than its own, so none is overwritten before it has been read.
      for (int kept = 0; chunk.begin == 0 && kept < kTaps - 1; ++kept) {
        store<T>(states, state_at(chunk.segment.to, kept) + at,
                 row_at<T>(chunk.segment, chunk.segment.rows - (kTaps - 1) + kept, at));
      }
    }
  }

 private:
  [[nodiscard]] GELATO_DEVICE Index state_at(Index slot, Index row) const {
    return ((slot * (kTaps - 1)) + row) * width;
  }

  // The rows before a segment's first are in its state.
  template <typename T>
  [[nodiscard]] GELATO_DEVICE Pack row_at(const Sequences::Segment& segment, Index row, Index at) const {
    return row < 0 ? load<T>(states, state_at(segment.from, row + kTaps - 1) + at)
                   : load<T>(input, ((segment.first_row + row) * input_stride) + at);
  }
};

// What every kernel of the delta rule works on.
struct DeltaOperands {
  Sequences sequences;
  Index key_heads;
  Index value_heads;
  Index key_size;
  Index value_size;
  const void* heads;  // [rows, queries, keys and values]
  const void* gates;  // [rows, b and a]
  const float* a_log;
  const float* dt_bias;
  float* states;
  void* output;

  [[nodiscard]] GELATO_DEVICE Index width() const { return (2 * key_heads * key_size) + (value_heads * value_size); }
  // Places in `heads`, for a value head.
  [[nodiscard]] GELATO_DEVICE Index query_at(Index row, Index head) const {
    return (row * width()) + (head / (value_heads / key_heads) * key_size);
  }
  [[nodiscard]] GELATO_DEVICE Index key_at(Index row, Index head) const {
    return query_at(row, head) + (key_heads * key_size);
  }
  [[nodiscard]] GELATO_DEVICE Index value_at(Index row, Index head) const {
    return (row * width()) + (2 * key_heads * key_size) + (head * value_size);
  }
  [[nodiscard]] GELATO_DEVICE Index output_at(Index row, Index head) const {
    return ((row * value_heads) + head) * value_size;
  }
  [[nodiscard]] GELATO_DEVICE float* state(Index slot, Index head) const {
    return states + (((slot * value_heads) + head) * key_size * value_size);
  }

  template <typename T>
  [[nodiscard]] GELATO_DEVICE float beta(Index row, Index head) const {
    return rounded<T>(sigmoid(widen(static_cast<const T*>(gates)[(2 * row * value_heads) + head])));
  }
  template <typename T>
  [[nodiscard]] GELATO_DEVICE float log_decay(Index row, Index head) const {
    const float step = widen(static_cast<const T*>(gates)[(((2 * row) + 1) * value_heads) + head]) + dt_bias[head];
    return -exponential(a_log[head]) * (step > 20 ? step : logarithm_1p(exponential(step)));
  }
  static GELATO_DEVICE float key_scale(float squares) { return inverse_root(squares + kL2Epsilon); }
  [[nodiscard]] GELATO_DEVICE float query_scale(float squares) const {
    return key_scale(squares) * inverse_root(static_cast<float>(key_size));
  }
};

// The delta rule a token at a time. An item is a value head of a segment, and a lane has a column of its state, so no
// lane needs another's.
struct DeltaSteps {
  static constexpr int kMostColumns = 256;

  Index items;
  DeltaOperands in;

  [[nodiscard]] GELATO_DEVICE int lanes() const { return warps_for(least(in.value_size, kMostColumns), 1); }

  template <typename T, typename Team>
  GELATO_DEVICE void run(Team team, Index item) const {
    const Sequences::Segment segment = in.sequences.segments[item / in.value_heads];
    const Index head = item % in.value_heads;
    for (Index column = team.lane; column < in.value_size; column += team.lanes) {
      for (int row = 0; row < segment.rows; ++row) {
        step<T>(segment.first_row + row, head, column, in.state(row == 0 ? segment.from : segment.to, head) + column,
                in.state(segment.to, head) + column);
      }
    }
  }

 private:
  static constexpr int kAhead = 32;  // loads under way at once, since a step has few warps to hide their latency

  GELATO_DEVICE void fetch(const float* column, Index first, float (&values)[kAhead]) const {
    GELATO_UNROLL
    for (int i = 0; i < kAhead; ++i) values[i] = first + i < in.key_size ? column[(first + i) * in.value_size] : 0;
  }

  template <typename T>
  GELATO_DEVICE void step(Index row, Index head, Index column, const float* from, float* to) const {
    const T* heads = static_cast<const T*>(in.heads);
    const T* query = heads + in.query_at(row, head);
    const T* key = heads + in.key_at(row, head);
    float values[kAhead];
    float recalled = 0;
    float key_squares = 0;
    for (Index first = 0; first < in.key_size; first += kAhead) {
      fetch(from, first, values);
      GELATO_UNROLL
      for (int i = 0; i < kAhead; ++i) {
        const float part = first + i < in.key_size ? widen(key[first + i]) : 0;
        recalled += part * values[i];
        key_squares += part * part;
      }
    }
    const float decay = exponential(in.log_decay<T>(row, head));
    const float scale = DeltaOperands::key_scale(key_squares);
    const float error = widen(heads[in.value_at(row, head) + column]) - (decay * scale * recalled);
    const float written = in.beta<T>(row, head) * error * scale;
    float read = 0;
    float query_squares = 0;
    for (Index first = 0; first < in.key_size; first += kAhead) {
      fetch(from, first, values);
      GELATO_UNROLL
      for (int i = 0; i < kAhead; ++i) {
        const bool within = first + i < in.key_size;
        const float part = within ? widen(query[first + i]) : 0;
        values[i] = (decay * values[i]) + (within ? widen(key[first + i]) * written : 0);
        read += part * values[i];
        query_squares += part * part;
      }
      GELATO_UNROLL
      for (int i = 0; i < kAhead; ++i) {
        if (first + i < in.key_size) to[(first + i) * in.value_size] = values[i];
      }
    }
    narrow(read * in.query_scale(query_squares), static_cast<T*>(in.output)[in.output_at(row, head) + column]);
  }
};

// An item is a head of a row. It works in place.
struct GatedRmsNorm {
  Index items;
  Index heads;
  Index head_size;
  void* values;
  const void* gates;
  Index gate_stride;  // between rows
  NormWeight norm;

  static GELATO_DEVICE int lanes() { return kWarp; }

  template <typename T, typename Team>
  GELATO_DEVICE void run(Team team, Index item) const {
    const Index first = item * head_size;
    const float scale = inverse_rms<T>(team, values, first, head_size, norm.epsilon);
    for (Index at = team.start(); at < head_size; at += team.stride()) {
      Pack pack = normalised<T>(load<T>(values, first + at), scale, norm, at);
      const Pack gate = load<T>(gates, (item / heads * gate_stride) + (item % heads * head_size) + at);
      for (int i = 0; i < kPack; ++i) pack.at[i] *= gate.at[i] * sigmoid(gate.at[i]);
      store<T>(values, first + at, pack);
    }
  }
};

}  // namespace gelato::kernels
// NOLINTEND(modernize-avoid-c-arrays)
