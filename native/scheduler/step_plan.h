#pragma once

#include <cstdint>
#include <vector>

#include "scheduler/request.h"

namespace gelato {

// Consecutive query rows, and the cache slots that they attend to.
struct KeyRange {
  int64_t queries = 0;
  int64_t first_key = 0;
  int64_t keys = 0;
};

// Every row attends causally to its own sequence. The last rows, which belong to questions, also attend to the
// whole prefix of their screenshot: one range for all its questions, so that its keys are read once.
struct AttentionRanges {
  std::vector<KeyRange> own;
  std::vector<KeyRange> shared;
};

// Rows that take their input from a screenshot's features.
struct ImageRows {
  int64_t request = 0;
  int64_t first_row = 0;
  int64_t first_feature = 0;
  int64_t count = 0;
};

// Of the slots for recurrent states, no sequence has these two. The first stays zero, and nothing reads the second.
inline constexpr int64_t kZeroState = 0;
inline constexpr int64_t kSpareState = 1;
inline constexpr int64_t kReservedStates = 2;

// Consecutive rows of one sequence, and the slots of its recurrent state before and after them. A question begins at
// its prefix's slot, and one of several answers at its question's, which is how those states are copied.
struct StateRows {
  int64_t first_row = 0;
  int64_t count = 0;
  int64_t from = kZeroState;
  int64_t to = kSpareState;
};

// A token to be chosen. The first tokens of a question's answers all come from one output row.
struct Draw {
  int64_t output = 0;
  Sampling sampling;
  int64_t seed = 0;
  int64_t position = 0;  // in its answer
};

// The tokens that are penalised in an output row: those of its prompt, and of its answer so far.
struct Repetition {
  int64_t output = 0;
  double penalty = 1;
  Tokens seen;
};

// One packed forward pass, a row per token.
struct StepPlan {
  // Cache slots to be copied before the pass: a question's for its further answers, and a head's for another prefix.
  std::vector<int64_t> copy_from;
  std::vector<int64_t> copy_to;

  Tokens tokens;
  std::vector<int64_t> positions;  // three a row: time, row, column
  std::vector<int64_t> slots;
  std::vector<ImageRows> images;
  AttentionRanges attention;
  std::vector<StateRows> prefix_states;  // both empty for a model without such states
  std::vector<StateRows> question_states;

  // The rows that predict a token. Only they pass through the whole last layer.
  std::vector<int64_t> output_rows;
  AttentionRanges output_attention;
  std::vector<Repetition> repetitions;  // for the output rows that have a penalty
  std::vector<Draw> draws;              // at least one per output row, in their order
};

}  // namespace gelato
