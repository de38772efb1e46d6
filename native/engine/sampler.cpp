#include "engine/sampler.h"

#include <ATen/ops/where.h>

#include <algorithm>

#include "ops/device.h"

namespace gelato {
namespace {

at::Tensor penalise(const at::Tensor& logits, const std::vector<Tokens>& seen, double penalty) {
  const size_t longest = std::ranges::max(seen, {}, &Tokens::size).size();
  Tokens padded;
  for (const Tokens& row : seen) {
    padded.insert(padded.end(), row.begin(), row.end());
    padded.insert(padded.end(), longest - row.size(), row.front());  // a repeat is penalised once
  }
  const at::Tensor ids = ops::upload(padded, logits.device()).view({logits.size(0), -1});
  const at::Tensor scores = logits.gather(1, ids);
  return logits.scatter(1, ids, at::where(scores.lt(0), scores.mul(penalty), scores.div(penalty)));
}

}  // namespace

Choice choose_greedily(const at::Tensor& logits, const std::vector<Tokens>& seen, double repetition_penalty) {
  const at::Tensor exact = logits.to(at::kFloat);
  const at::Tensor tokens = (repetition_penalty == 1 ? exact : penalise(exact, seen, repetition_penalty)).argmax(1);
  return {.tokens = tokens, .logprobs = exact.log_softmax(1).gather(1, tokens.unsqueeze(1)).squeeze(1)};
}

}  // namespace gelato
