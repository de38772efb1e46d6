// The residual add with the norm that follows it. An item is a row, and each lane reads back only what it wrote itself.
#pragma once

#include "ops/kernels/teams.h"

namespace gelato::kernels {

// Adds a pack of `delta`, unless that is null, to `hidden`. Returns the pack as `hidden` now holds it.
template <typename T>
GELATO_DEVICE Pack add_residual(void* hidden, const void* delta, Index index) {
  Pack sum = load<T>(hidden, index);
  if (delta == nullptr) return sum;
  const Pack added = load<T>(delta, index);
  for (int i = 0; i < kPack; ++i) sum.at[i] += added.at[i];
  store<T>(hidden, index, sum);
  return load<T>(hidden, index);
}

template <typename T, typename Team>
GELATO_DEVICE float inverse_rms(Team team, const void* base, Index first, Index width, float epsilon) {
  Pack squares{};
  for (Index at = team.start(); at < width; at += team.stride()) {
    const Pack values = load<T>(base, first + at);
    for (int i = 0; i < kPack; ++i) squares.at[i] += values.at[i] * values.at[i];
  }
  return inverse_root(mean_of(team, squares, width) + epsilon);
}

// As in ops/ops.h.
struct NormWeight {
  const void* weight;
  float epsilon;
  bool zero_centered;
};

template <typename T>
GELATO_DEVICE Pack normalised(Pack values, float scale, const NormWeight& norm, Index at) {
  Pack weights = load<T>(norm.weight, at);
  for (float& value : values.at) value *= scale;
  if (norm.zero_centered) {
    for (float& weight : weights.at) weight += 1;
  } else {
    values = rounded_pack<T>(values);
  }
  for (int i = 0; i < kPack; ++i) values.at[i] *= weights.at[i];
  return rounded_pack<T>(values);
}

struct AddRmsNorm {
  Index items;
  Index width;
  void* hidden;
  const void* delta;  // may be null
  NormWeight norm;
  void* output;

  [[nodiscard]] GELATO_DEVICE int lanes() const { return warps_for(width / kPack, 2); }

  template <typename T, typename Team>
  GELATO_DEVICE void run(Team team, Index row) const {
    const Index first = row * width;
    for (Index at = team.start(); delta != nullptr && at < width; at += team.stride()) {
      add_residual<T>(hidden, delta, first + at);
    }
    const float scale = inverse_rms<T>(team, hidden, first, width, norm.epsilon);
    for (Index at = team.start(); at < width; at += team.stride()) {
      store<T>(output, first + at, normalised<T>(load<T>(hidden, first + at), scale, norm, at));
    }
  }
};

struct AddLayerNorm {
  Index items;
  Index width;
  void* hidden;
  const void* delta;  // may be null
  const void* weight;
  const void* bias;
  void* output;
  float epsilon;

  [[nodiscard]] GELATO_DEVICE int lanes() const { return warps_for(width / kPack, 2); }

  template <typename T, typename Team>
  GELATO_DEVICE void run(Team team, Index row) const {
    const Index first = row * width;
    Pack sums{};
    for (Index at = team.start(); at < width; at += team.stride()) {
      const Pack values = add_residual<T>(hidden, delta, first + at);
      for (int i = 0; i < kPack; ++i) sums.at[i] += values.at[i];
    }
    const float mean = mean_of(team, sums, width);

    // A pass of its own, since the mean of the squares less the squared mean cancels where the mean is large.
    Pack squares{};
    for (Index at = team.start(); at < width; at += team.stride()) {
      const Pack values = load<T>(hidden, first + at);
      for (int i = 0; i < kPack; ++i) squares.at[i] += (values.at[i] - mean) * (values.at[i] - mean);
    }
    const float scale = inverse_root(mean_of(team, squares, width) + epsilon);

    for (Index at = team.start(); at < width; at += team.stride()) {
      Pack values = load<T>(hidden, first + at);
      const Pack weights = load<T>(weight, at);
      const Pack biases = load<T>(bias, at);
      for (int i = 0; i < kPack; ++i) values.at[i] = ((values.at[i] - mean) * scale * weights.at[i]) + biases.at[i];
      store<T>(output, first + at, values);
    }
  }
};

}  // namespace gelato::kernels
