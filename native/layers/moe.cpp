#include "layers/moe.h"

namespace gelato {
namespace {

// One expert's weights, each [outputs, inputs].
struct ExpertViews {
  std::vector<WeightView> gate_up;  // as one tensor or two
  WeightView down;
};

// Other ranks' experts are viewed too, which marks them as accounted for.
std::vector<ExpertViews> view_experts(const Scope& scope, int64_t total) {
  std::vector<ExpertViews> experts;
  for (int64_t i = 0; i < total; ++i) {
    if (scope.has("gate_up_proj")) {
      experts.push_back({.gate_up = {scope.view("gate_up_proj")[i].t()}, .down = scope.view("down_proj")[i].t()});
    } else {
      experts.push_back({.gate_up = {(scope / i).view("gate_proj.weight"), (scope / i).view("up_proj.weight")},
                         .down = (scope / i).view("down_proj.weight")});
    }
  }
  return experts;
}

std::shared_ptr<ops::Experts> load_packed(const Scope& scope, const std::vector<ExpertViews>& views, Shard held) {
  const auto experts = std::make_shared<ops::Experts>(ops::Experts{.first = held.first});
  experts->packed.resize(held.count);
  for (int64_t i = 0; i < held.count; ++i) {
    scope.pack(experts->packed[i].gate_up, scope.runtime().ops.pack_expert, views[held.first + i].gate_up);
    scope.pack(experts->packed[i].down, scope.runtime().ops.pack_expert, {views[held.first + i].down});
  }
  return experts;
}

ops::Experts load_fused(const Scope& scope, Shard held) {
  return {.gate_up = scope.load(scope.view("gate_up_proj").narrow(0, held.first, held.count)),
          .down = scope.load(scope.view("down_proj").narrow(0, held.first, held.count)),
          .first = held.first};
}

ops::Experts load_separate(const Scope& scope, const std::vector<ExpertViews>& views, Shard held) {
  const int64_t hidden = views.front().down.size(0);
  const int64_t inner = views.front().down.size(1);
  const ops::Experts experts{.gate_up = scope.allocate({held.count, hidden, 2 * inner}),
                             .down = scope.allocate({held.count, inner, hidden}),
                             .first = held.first};
  for (int64_t i = 0; i < held.count; ++i) {
    const ExpertViews& expert = views[held.first + i];
    scope.fill(experts.gate_up[i].narrow(1, 0, inner).t(), expert.gate_up[0]);
    scope.fill(experts.gate_up[i].narrow(1, inner, inner).t(), expert.gate_up[1]);
    scope.fill(experts.down[i].t(), expert.down);
  }
  return experts;
}

std::shared_ptr<ops::Experts> load_experts(const Scope& scope) {
  const int64_t total = scope.view("gate.weight").size(0);
  const Shard held = scope.group().shard(total);
  const Scope experts = scope / "experts";
  if (scope.runtime().ops.pack_expert) return load_packed(experts, view_experts(experts, total), held);
  return std::make_shared<ops::Experts>(experts.has("gate_up_proj")
                                            ? load_fused(experts, held)
                                            : load_separate(experts, view_experts(experts, total), held));
}

}  // namespace

MoeLayer::MoeLayer(const Scope& scope, int64_t experts_per_token)
    : runtime_(&scope.runtime()),
      router_(scope / "gate"),
      experts_(load_experts(scope)),
      experts_per_token_(experts_per_token) {
  static const Group kAlone;  // one sum over the ranks serves all the experts
  if (scope.has("shared_expert_gate.weight")) {
    shared_ = {.mlp = GatedMlp(scope / "shared_expert", scope.group(), kAlone),
               .gate = Linear(scope / "shared_expert_gate")};
  }
}

at::Tensor MoeLayer::operator()(const at::Tensor& tokens) const {
  const ops::Routing routing = runtime_->ops.route(router_(tokens), experts_per_token_);
  const at::Tensor mixed = runtime_->ops.mix_experts(tokens, routing, *experts_);
  if (shared_) mixed.addcmul_(shared_->mlp(tokens), shared_->gate(tokens).sigmoid_());
  runtime_->group->sum(mixed);
  return mixed;
}

}  // namespace gelato
