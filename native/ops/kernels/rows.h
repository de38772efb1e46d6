// Kernels in which a team handles one item, a row or a head: a warp on the GPU, one thread on the CPU.
#pragma once

#include "ops/kernels/values.h"

namespace gelato::kernels {

constexpr int kWarp = 32;
constexpr int kRowWarps = 4;  // in a block

// Where a row needs no sum, it is cut into pieces, so that the few rows of a decode step still fill the GPU.
constexpr int kPiece = 2 * kWarp * kPack;
GELATO_DEVICE Index pieces_in(Index width) { return (width + kPiece - 1) / kPiece; }

struct Piece {
  Index row;
  Index begin;
  Index end;
};

GELATO_DEVICE Piece piece_at(Index item, Index width) {
  const Index begin = item % pieces_in(width) * kPiece;
  return {item / pieces_in(width), begin, begin + kPiece < width ? begin + kPiece : width};
}

struct Solo {
  static constexpr int kStride = kPack;
  static GELATO_DEVICE int start() { return 0; }
  static GELATO_DEVICE float sum(float value) { return value; }
};

template <typename Thread>
struct Warp {
  static constexpr int kStride = kWarp * kPack;
  Thread thread;

  [[nodiscard]] GELATO_DEVICE int start() const { return thread.index() % kWarp * kPack; }
  [[nodiscard]] GELATO_DEVICE float sum(float value) const {
    for (int distance = kWarp / 2; distance > 0; distance /= 2) value += thread.exchange(value, distance);
    return value;
  }
};

// What each thread of the grid runs.
template <typename T, typename Kernel, typename Thread>
GELATO_DEVICE void run_in_warps(const Kernel& kernel, Thread thread) {
  const Index item = (static_cast<Index>(thread.block()) * kRowWarps) + (thread.index() / kWarp);
  if (item < kernel.items) kernel.template run<T>(Warp<Thread>{thread}, item);
}

template <typename T, typename Team>
GELATO_DEVICE float inverse_rms(Team team, const void* base, Index first, Index width, float epsilon) {
  Pack squares{};
  for (Index at = team.start(); at < width; at += Team::kStride) {
    const Pack values = load<T>(base, first + at);
    for (int i = 0; i < kPack; ++i) squares.at[i] += values.at[i] * values.at[i];
  }
  const float total = team.sum((squares.at[0] + squares.at[1]) + (squares.at[2] + squares.at[3]));
  return inverse_root((total / static_cast<float>(width)) + epsilon);
}

template <typename T>
GELATO_DEVICE Pack normalised(Pack values, float scale, const void* weight, Index at) {
  const Pack weights = load<T>(weight, at);
  for (int i = 0; i < kPack; ++i) values.at[i] = rounded<T>(rounded<T>(values.at[i] * scale) * weights.at[i]);
  return values;
}

// An item is a row. Each lane reads back only what it wrote itself.
struct AddRmsNorm {
  Index items;
  Index width;
  void* hidden;
  const void* delta;  // may be null
  const void* weight;
  void* output;
  float epsilon;

  template <typename T, typename Team>
  GELATO_DEVICE void run(Team team, Index row) const {
    const Index first = row * width;
    for (Index at = team.start(); delta != nullptr && at < width; at += Team::kStride) {
      Pack sum = load<T>(hidden, first + at);
      const Pack added = load<T>(delta, first + at);
      for (int i = 0; i < kPack; ++i) sum.at[i] += added.at[i];
      store<T>(hidden, first + at, sum);
    }
    const float scale = inverse_rms<T>(team, hidden, first, width, epsilon);
    for (Index at = team.start(); at < width; at += Team::kStride) {
      store<T>(output, first + at, normalised<T>(load<T>(hidden, first + at), scale, weight, at));
    }
  }
};

// Norm, rotation and the write to the cache. An item is a head of a row. A lane holds both halves of its pairs, and
// the norm's sum has read the whole head before any lane writes, so the target may be the source.
struct PlaceHeads {
  Index items;
  Index heads;
  Index head_size;
  const void* source;
  Index source_stride;  // between rows
  void* target;
  Index target_stride;
  const void* norm_weight;  // the last four may be null
  const float* cos;
  const float* sin;
  const Index* slots;
  float epsilon;

  template <typename T, typename Team>
  GELATO_DEVICE void run(Team team, Index item) const {
    const Index row = item / heads;
    const Index half = head_size / 2;
    const Index from = (row * source_stride) + (item % heads * head_size);
    const Index to = ((slots != nullptr ? slots[row] : row) * target_stride) + (item % heads * head_size);
    const float scale = norm_weight != nullptr ? inverse_rms<T>(team, source, from, head_size, epsilon) : 1;
    for (Index at = team.start(); at < half; at += Team::kStride) {
      Pack low = load<T>(source, from + at);
      Pack high = load<T>(source, from + half + at);
      if (norm_weight != nullptr) {
        low = normalised<T>(low, scale, norm_weight, at);
        high = normalised<T>(high, scale, norm_weight, half + at);
      }
      if (cos != nullptr) {
        const Pack cosines = load<float>(cos, (row * half) + at);
        const Pack sines = load<float>(sin, (row * half) + at);
        for (int i = 0; i < kPack; ++i) {
          const float turned = (low.at[i] * cosines.at[i]) - (high.at[i] * sines.at[i]);
          high.at[i] = (high.at[i] * cosines.at[i]) + (low.at[i] * sines.at[i]);
          low.at[i] = turned;
        }
      }
      store<T>(target, to + at, low);
      store<T>(target, to + half + at, high);
    }
  }
};

// An item is a piece of a row.
struct SwiGlu {
  Index items;
  Index width;  // of the output
  const void* gate_up;
  void* output;

  template <typename T, typename Team>
  GELATO_DEVICE void run(Team team, Index item) const {
    const auto [row, begin, end] = piece_at(item, width);
    for (Index at = begin + team.start(); at < end; at += Team::kStride) {
      Pack gate = load<T>(gate_up, (2 * row * width) + at);
      const Pack up = load<T>(gate_up, (((2 * row) + 1) * width) + at);
      for (int i = 0; i < kPack; ++i) gate.at[i] = rounded<T>(gate.at[i] / (1 + exponential(-gate.at[i]))) * up.at[i];
      store<T>(output, (row * width) + at, gate);
    }
  }
};

// An item is a head of a row.
struct MergeAttention {
  Index items;
  Index head_size;
  void* values;
  const void* other_values;
  const float* lead;  // the other's log-sum-exp, less that of `values`

  template <typename T, typename Team>
  GELATO_DEVICE void run(Team team, Index item) const {
    const float share = 1 / (1 + exponential(-lead[item]));
    for (Index at = team.start(); at < head_size; at += Team::kStride) {
      Pack merged = load<T>(values, (item * head_size) + at);
      const Pack other = load<T>(other_values, (item * head_size) + at);
      for (int i = 0; i < kPack; ++i) merged.at[i] += share * (other.at[i] - merged.at[i]);
      store<T>(values, (item * head_size) + at, merged);
    }
  }
};

// The weighted sum of a token's expert outputs, which lie sorted by expert. An item is a piece of a token's row.
struct CombineExperts {
  Index items;
  Index width;
  Index choices;  // per token
  const void* outputs;
  const Index* places;  // [tokens, choices], rows of `outputs`
  const void* weights;  // [tokens, choices]
  const int* computed;  // one number; the rows from there on belong to other ranks' experts, and hold anything
  void* mixed;

  template <typename T, typename Team>
  GELATO_DEVICE void run(Team team, Index item) const {
    const auto [token, begin, end] = piece_at(item, width);
    const Index own_rows = *computed;
    for (Index at = begin + team.start(); at < end; at += Team::kStride) {
      Pack sum{};
      for (Index choice = token * choices; choice < (token + 1) * choices; ++choice) {
        if (places[choice] >= own_rows) continue;
        const float weight = widen(static_cast<const T*>(weights)[choice]);
        const Pack output = load<T>(outputs, (places[choice] * width) + at);
        for (int i = 0; i < kPack; ++i) sum.at[i] += rounded<T>(output.at[i] * weight);
      }
      store<T>(mixed, (token * width) + at, sum);
    }
  }
};

}  // namespace gelato::kernels

#define GELATO_ROW_KERNELS(X) X(AddRmsNorm) X(PlaceHeads) X(SwiGlu) X(MergeAttention) X(CombineExperts)
