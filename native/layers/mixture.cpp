#include "layers/mixture.h"

namespace gelato {
namespace {

ops::Experts load_fused(const Scope& scope, Shard held) {
  return {.gate_up = scope.load(scope.view("gate_up_proj").narrow(0, held.first, held.count)),
          .down = scope.load(scope.view("down_proj").narrow(0, held.first, held.count)),
          .first = held.first};
}

ops::Experts load_separate(const Scope& scope, int64_t total, Shard held) {
  const at::Tensor example = scope.view("0.down_proj.weight");
  const int64_t hidden = example.size(0);
  const int64_t inner = example.size(1);
  const ops::Experts experts{.gate_up = scope.allocate({held.count, hidden, 2 * inner}),
                             .down = scope.allocate({held.count, inner, hidden}),
                             .first = held.first};
  for (int64_t expert = 0; expert < total; ++expert) {
    // Other ranks' experts are viewed too, which marks them as accounted for.
    const at::Tensor gate = (scope / expert).view("gate_proj.weight");
    const at::Tensor up = (scope / expert).view("up_proj.weight");
    const at::Tensor down = (scope / expert).view("down_proj.weight");
    const int64_t local = expert - held.first;
    if (local < 0 || local >= held.count) continue;
    scope.fill(experts.gate_up[local].narrow(1, 0, inner).t(), gate);
    scope.fill(experts.gate_up[local].narrow(1, inner, inner).t(), up);
    scope.fill(experts.down[local].t(), down);
  }
  return experts;
}

ops::Experts load_experts(const Scope& scope) {
  const int64_t total = scope.view("gate.weight").size(0);
  const Shard held = scope.group().shard(total);
  const Scope experts = scope / "experts";
  return experts.has("gate_up_proj") ? load_fused(experts, held) : load_separate(experts, total, held);
}

}  // namespace

Mixture::Mixture(const Scope& scope, int64_t experts_per_token)
    : runtime_(&scope.runtime()),
      router_(scope / "gate"),
      experts_(load_experts(scope)),
      experts_per_token_(experts_per_token) {
  for (int64_t expert = 0; expert < experts_.down.size(0); ++expert) {
    scope.arrange(experts_.gate_up[expert].t());
    scope.arrange(experts_.down[expert].t());
  }
}

at::Tensor Mixture::operator()(const at::Tensor& tokens) const {
  const auto [weights, chosen] = router_(tokens).softmax(-1, at::kFloat).topk(experts_per_token_);
  const ops::Routing routing{.experts = chosen, .weights = weights.div(weights.sum(-1, true)).to(tokens.scalar_type())};
  const at::Tensor mixed = runtime_->ops.mix_experts(tokens, routing, experts_);
  runtime_->group->sum(mixed);
  return mixed;
}

}  // namespace gelato
