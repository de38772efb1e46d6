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

// One packed forward pass, a row per token.
struct StepPlan {
  Tokens tokens;
  std::vector<int64_t> positions;  // three a row: time, row, column
  std::vector<int64_t> slots;
  std::vector<ImageRows> images;
  AttentionRanges attention;

  // The rows that predict a token. Only they pass through the whole last layer.
  std::vector<int64_t> output_rows;
  AttentionRanges output_attention;
  std::vector<Tokens> seen;  // per output row, for the repetition penalty
};

}  // namespace gelato
