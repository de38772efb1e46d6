#pragma once

#include <ATen/core/Tensor.h>

#include <vector>

#include "scheduler/request.h"

namespace gelato {

struct Choice {
  at::Tensor tokens;
  at::Tensor logprobs;  // from the logits before the penalty
};

// The best token of each row, once the tokens that the row has `seen` are penalised.
Choice choose_greedily(const at::Tensor& logits, const std::vector<Tokens>& seen, double repetition_penalty);

}  // namespace gelato
