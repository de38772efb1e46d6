// The kernels of an MoE layer, besides its grouped matmul.
#pragma once

#include "ops/kernels/teams.h"

namespace gelato::kernels {

// Softmax, top-k and renormalising, which together are a softmax over the k largest logits. An item is a token.
struct Route {
  Index items;
  Index experts;
  Index choices;  // per token
  const void* logits;
  Index* chosen;  // both [tokens, choices]
  void* weights;

  static GELATO_DEVICE int lanes() { return kWarp; }

  template <typename T, typename Team>
  GELATO_DEVICE void run(Team team, Index token) const {
    const T* row = static_cast<const T*>(logits) + (token * experts);
    Index* own = chosen + (token * choices);
    Rank last{infinity(), -1};
    for (Index choice = 0; choice < choices; ++choice) {
      last = next_after(team, row, last);
      if (team.lane == 0) own[choice] = last.expert;
    }
    if (team.lane != 0) return;
    const float most = widen(row[own[0]]);
    float total = 0;
    for (Index choice = 0; choice < choices; ++choice) total += exponential(widen(row[own[choice]]) - most);
    for (Index choice = 0; choice < choices; ++choice) {
      narrow(exponential(widen(row[own[choice]]) - most) / total, static_cast<T*>(weights)[(token * choices) + choice]);
    }
  }

 private:
  // Experts are in order of their logits, and then of their numbers.
  struct Rank {
    float logit;
    int expert;

    [[nodiscard]] GELATO_DEVICE bool precedes(const Rank& other) const {
      return logit > other.logit || (logit == other.logit && expert < other.expert);
    }
  };

  template <typename T, typename Team>
  [[nodiscard]] GELATO_DEVICE Rank next_after(Team team, const T* row, const Rank& last) const {
    Rank best{-infinity(), static_cast<int>(experts)};
    for (int expert = team.lane; expert < experts; expert += team.lanes) {
      const float logit = widen(row[expert]);
      const Rank rank{is_nan(logit) ? infinity() : logit, expert};  // a NaN must still choose an expert that exists
      if (last.precedes(rank) && rank.precedes(best)) best = rank;
    }
    const float logit = team.largest(best.logit);
    const float expert = -team.largest(best.logit == logit ? -static_cast<float>(best.expert) : -infinity());
    return {logit, static_cast<int>(expert)};
  }
};

// A counting sort of the choices by expert. An item is an expert of this rank, and the last is all those of other
// ranks. Each reads every choice, so that it needs no atomics and no second launch.
struct SortByExpert {
  static constexpr Index kMostChoices = Index{1} << 24;  // teams count in floats

  Index items;
  Index first_expert;
  Index count;    // of all tokens' choices
  Index choices;  // per token
  const Index* chosen;
  int* ends;    // the row after each item's
  int* places;  // each choice's row
  int* tokens;  // each row's token

  [[nodiscard]] GELATO_DEVICE int lanes() const { return warps_for(count, 8); }

  template <typename T, typename Team>
  GELATO_DEVICE void run(Team team, Index item) const {
    int earlier = 0;
    int own = 0;
    for (Index choice = team.lane; choice < count; choice += team.lanes) {
      const Index other = item_of(choice);
      earlier += other < item ? 1 : 0;
      own += other == item ? 1 : 0;
    }
    const float begin = team.sums(static_cast<float>(earlier)).total;
    const Sums rows = team.sums(static_cast<float>(own));
    if (team.lane == 0) ends[item] = static_cast<int>(begin + rows.total);
    int row = static_cast<int>(begin + rows.before);
    const int end = row + own;
    for (Index choice = team.lane; row < end; choice += team.lanes) {
      if (item_of(choice) != item) continue;
      places[choice] = row;
      tokens[row++] = static_cast<int>(choice / choices);
    }
  }

 private:
  [[nodiscard]] GELATO_DEVICE Index item_of(Index choice) const {
    const Index expert = chosen[choice] - first_expert;
    return expert < 0 ? items - 1 : least(expert, items - 1);
  }
};

// For a grouped matmul that cannot gather its own rows. An item is a piece of a row of the output.
struct GatherRows {
  Index items;
  Index width;
  const void* input;
  const int* rows;
  const int* computed;  // as in CombineExperts
  void* output;

  static GELATO_DEVICE int lanes() { return kWarp; }

  template <typename T, typename Team>
  GELATO_DEVICE void run(Team team, Index item) const {
    const auto [row, begin, end] = piece_at(item, width);
    if (row >= *computed) return;
    const auto* from = reinterpret_cast<const Stored<T>*>(static_cast<const T*>(input) + (rows[row] * width));
    auto* to = reinterpret_cast<Stored<T>*>(static_cast<T*>(output) + (row * width));
    for (Index at = begin + team.start(); at < end; at += team.stride()) to[at / kPack] = from[at / kPack];
  }
};

// An item is a piece of a row.
struct SwiGlu {
  Index items;
  Index width;  // of the output
  const void* gate_up;
  const int* computed;  // if set, as in CombineExperts
  void* output;

  static GELATO_DEVICE int lanes() { return kWarp; }

  template <typename T, typename Team>
  GELATO_DEVICE void run(Team team, Index item) const {
    const auto [row, begin, end] = piece_at(item, width);
    if (computed != nullptr && row >= *computed) return;
    for (Index at = begin + team.start(); at < end; at += team.stride()) {
      Pack gate = load<T>(gate_up, (2 * row * width) + at);
      const Pack up = load<T>(gate_up, (((2 * row) + 1) * width) + at);
      for (int i = 0; i < kPack; ++i) gate.at[i] = rounded<T>(gate.at[i] / (1 + exponential(-gate.at[i]))) * up.at[i];
      store<T>(output, (row * width) + at, gate);
    }
  }
};

// The weighted sum of a token's expert outputs, which lie sorted by expert. An item is a piece of a token's row.
struct CombineExperts {
  Index items;
  Index width;
  Index choices;  // per token
  const void* outputs;
  const int* places;    // [tokens, choices], rows of `outputs`
  const void* weights;  // [tokens, choices]
  const int* computed;  // one number; the rows from there on belong to other ranks' experts, and hold anything
  void* mixed;

  static GELATO_DEVICE int lanes() { return kWarp; }

  template <typename T, typename Team>
  GELATO_DEVICE void run(Team team, Index item) const {
    const auto [token, begin, end] = piece_at(item, width);
    const Index own_rows = *computed;
    for (Index at = begin + team.start(); at < end; at += team.stride()) {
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
