#include "ops/selection/model_work.h"

#include <ATen/ops/empty.h>

#include <array>
#include <map>

#include "ops/reference/plain.h"

namespace gelato::ops {
namespace {

using Works = std::vector<ModelWork>;

// An answer has about this many tokens, so as many answers are under way at a time.
constexpr int64_t kAnswers = 11;
constexpr int64_t kQuestionTokens = 16;
// Gated DeltaNet is timed at Qwen3.5-35B-A3B's sizes, whatever the model.
constexpr int64_t kDeltaKeyHeads = 16;
constexpr int64_t kDeltaHeads = 32;
constexpr int64_t kDeltaSize = 128;
constexpr int64_t kDeltaChannels = ((2 * kDeltaKeyHeads) + kDeltaHeads) * kDeltaSize;

int64_t bytes_of(const at::Tensor& tensor) { return tensor.numel() * tensor.element_size(); }

struct Model {
  const Ops* ops;
  ModelShape shape;
  at::TensorOptions options;

  [[nodiscard]] at::Tensor random(at::IntArrayRef sizes, double size = 1) const {
    return at::empty(sizes, options).uniform_(-size, size);
  }
  [[nodiscard]] at::Tensor exact(at::IntArrayRef sizes) const { return random(sizes).to(at::kFloat); }
  [[nodiscard]] std::array<std::pair<std::string, int64_t>, 2> steps() const {
    return {{{"prefill", shape.tokens}, {"decode", kAnswers}}};
  }
  // One prefix, or a token of each answer. No call changes what the next one reads.
  [[nodiscard]] StateSegments sequences(const std::string& step) const {
    std::vector<StateSegment> list{{.first_row = 0, .rows = step == "prefill" ? shape.tokens : 1, .from = 0, .to = 1}};
    for (int64_t i = 1; step == "decode" && i < kAnswers; ++i) list.push_back({i, 1, 2 * i, (2 * i) + 1});
    return {list, options.device()};
  }
  [[nodiscard]] at::Tensor patch_heads() const {
    return random({shape.patches, 3, shape.vision_heads, shape.vision_hidden_size / shape.vision_heads});
  }
  [[nodiscard]] Rotation rotation(const at::Tensor& heads) const {
    const at::Tensor angles = exact({heads.size(0), heads.size(2) / 2});
    return {.cos = angles.cos(), .sin = angles.sin()};
  }
};

Works linear_work(const Model& model) {
  const at::Tensor input = model.random({model.shape.patches, model.shape.vision_hidden_size});
  const Matrix weight = Matrix::unpacked(model.random({model.shape.vision_inner_size, input.size(1)}, 0.05));
  const at::Tensor bias = model.random({weight.outputs});
  return {{.name = "vision MLP with GELU",
           .work = [=] { return model.ops->linear(input, weight, bias, Activation::kGeluTanh); },
           .flops = 2 * input.numel() * weight.outputs,
           .bytes = bytes_of(input) + bytes_of(weight.values) + (input.size(0) * bytes_of(bias))}};
}

Works add_rms_norm_work(const Model& model) {
  Works works;
  for (const auto& [name, rows] : model.steps()) {
    const at::Tensor hidden = model.random({rows, model.shape.hidden_size});
    const at::Tensor delta = model.random(hidden.sizes());
    const at::Tensor weight = model.random({hidden.size(1)});
    works.push_back(
        {.name = name,
         .work = [=] { return model.ops->add_rms_norm(hidden, delta, {.weight = weight, .epsilon = 1e-6}); },
         .bytes = 4 * bytes_of(hidden)});
  }
  return works;
}

Works add_layer_norm_work(const Model& model) {
  const at::Tensor hidden = model.random({model.shape.patches, model.shape.vision_hidden_size});
  const at::Tensor delta = model.random(hidden.sizes());
  const at::Tensor weight = model.random({hidden.size(1)});
  return {{.name = "vision",
           .work = [=] { return model.ops->add_layer_norm(hidden, delta, weight, weight, 1e-6); },
           .bytes = 4 * bytes_of(hidden)}};
}

Works place_heads_work(const Model& model) {
  const auto in_place = [&](const std::string& name, const at::Tensor& heads, const at::Tensor& norm_weight) {
    const HeadTransform transform{.norm = {.weight = norm_weight, .epsilon = 1e-6}, .rotation = model.rotation(heads)};
    const auto work = [=] {
      model.ops->place_heads(heads, transform, heads);
      return heads;
    };
    return ModelWork{.name = name, .work = work, .bytes = 2 * (bytes_of(heads) + bytes_of(transform.rotation.cos))};
  };
  const ModelShape& shape = model.shape;
  return {in_place("vision q and k", model.patch_heads().narrow(1, 0, 2).flatten(1, 2), {}),
          in_place("prefill q", model.random({shape.tokens, shape.heads, shape.head_size}),
                   model.random({shape.head_size}))};
}

Works swiglu_work(const Model& model) {
  const ModelShape& shape = model.shape;
  const at::Tensor gate_up = model.random({shape.tokens * shape.experts_per_token, 2 * shape.expert_inner_size});
  return {{.name = "prefill", .work = [=] { return model.ops->swiglu(gate_up); }, .bytes = 3 * bytes_of(gate_up) / 2}};
}

Works attend_work(const Model& model) {
  const ModelShape& shape = model.shape;
  const at::Tensor cache = model.random({2, (kAnswers + 1) * shape.tokens, shape.key_heads, shape.head_size});
  const auto over = [&](const std::string& name, const std::vector<Segment>& list, bool causal) {
    const Segments segments(list, cache.device());
    const at::Tensor queries = model.random({segments.total_queries, shape.heads, shape.head_size});
    return ModelWork{.name = name,
                     .work = [=] { return model.ops->attend(queries, cache[0], cache[1], segments, causal).values; },
                     .flops = (causal ? 2 : 4) * queries.numel() * shape.tokens,
                     .bytes = (2 * bytes_of(queries)) + (std::ssize(list) * bytes_of(cache) / (kAnswers + 1))};
  };
  std::vector<Segment> shared;
  for (int64_t i = 0; i <= kAnswers; ++i) {
    shared.push_back(
        {.queries = i < kAnswers ? 1 : kQuestionTokens, .first_key = i * shape.tokens, .keys = shape.tokens});
  }
  return {over("whole prefix", {{.queries = shape.tokens, .first_key = 0, .keys = shape.tokens}}, true),
          over("12 shared prefixes", shared, false), over("1 shared prefix", {shared.front()}, false)};
}

Works attend_patches_work(const Model& model) {
  const int64_t patches = model.shape.patches;
  const std::vector<at::Tensor> heads = model.patch_heads().unbind(1);
  const Segments whole({{.queries = patches, .first_key = 0, .keys = patches}}, model.options.device());
  return {{.name = "vision",
           .work = [=] { return model.ops->attend_patches(heads[0], heads[1], heads[2], whole); },
           .flops = 4 * heads[0].numel() * patches,
           .bytes = 4 * bytes_of(heads[0])}};
}

Works merge_attention_work(const Model& model) {
  const auto attended = [&] {
    const at::Tensor values = model.random({kAnswers + kQuestionTokens, model.shape.heads, model.shape.head_size});
    return Attended{.values = values, .log_sum_exp = model.exact({values.size(0), values.size(1)})};
  };
  const Attended into = attended();
  const auto work = [=, other = attended()] {
    model.ops->merge_attention(into, other);
    return into.values;
  };
  return {{.name = "a step's questions", .work = work, .bytes = 3 * bytes_of(into.values)}};
}

Works route_work(const Model& model) {
  Works works;
  for (const auto& [name, rows] : model.steps()) {
    const at::Tensor logits = model.random({rows, model.shape.experts});
    works.push_back({.name = name,
                     .work = [=] { return model.ops->route(logits, model.shape.experts_per_token).weights; },
                     .bytes = bytes_of(logits)});
  }
  return works;
}

Works mix_experts_work(const Model& model) {
  const ModelShape& shape = model.shape;
  const Experts experts{.gate_up = model.random({shape.experts, shape.hidden_size, 2 * shape.expert_inner_size}, 0.05),
                        .down = model.random({shape.experts, shape.expert_inner_size, shape.hidden_size}, 0.05)};
  const int64_t weights_in_expert = 3 * shape.hidden_size * shape.expert_inner_size;
  Works works;
  for (const auto& [name, rows] : model.steps()) {
    const at::Tensor tokens = model.random({rows, shape.hidden_size});
    const at::Tensor logits = at::empty({rows, shape.experts}, model.options).normal_();
    const Routing routing = plain::route(logits, shape.experts_per_token);
    const auto used = routing.experts.flatten().bincount().count_nonzero().item<int64_t>();
    works.push_back({.name = name,
                     .work = [=] { return model.ops->mix_experts(tokens, routing, experts); },
                     .flops = 2 * routing.experts.numel() * weights_in_expert,
                     .bytes = (2 * bytes_of(tokens)) + (used * weights_in_expert * tokens.element_size())});
  }
  return works;
}

Works convolve_work(const Model& model) {
  const at::Tensor weight = model.random({4, kDeltaChannels});
  const at::Tensor states = model.random({2 * kAnswers, 3, kDeltaChannels});
  Works works;
  for (const auto& [name, rows] : model.steps()) {
    const at::Tensor input = model.random({rows, kDeltaChannels});
    const auto work = [=, segments = model.sequences(name), output = input.clone()] {
      model.ops->convolve(input, weight, states, segments, output);
      return output;
    };
    works.push_back({.name = name, .work = work, .bytes = 2 * bytes_of(input)});
  }
  return works;
}

Works delta_rule_work(const Model& model) {
  const at::Tensor states = model.exact({2 * kAnswers, kDeltaHeads, kDeltaSize, kDeltaSize});
  Works works;
  for (const auto& [name, rows] : model.steps()) {
    const DeltaInput input{.heads = model.random({rows, kDeltaChannels}),
                           .gates = model.random({rows, 2 * kDeltaHeads}),
                           .a_log = model.exact({kDeltaHeads}).sub_(2),
                           .dt_bias = model.exact({kDeltaHeads}),
                           .key_heads = kDeltaKeyHeads};
    const StateSegments segments = model.sequences(name);
    const at::Tensor output = at::empty({rows, kDeltaHeads, kDeltaSize}, model.options);
    const auto work = [=] {
      model.ops->delta_rule(input, states, segments, output);
      return output;
    };
    works.push_back(
        {.name = name,
         .work = work,
         .flops = 6 * output.numel() * kDeltaSize,
         .bytes = bytes_of(input.heads) + bytes_of(output) + (2 * std::ssize(segments.list) * bytes_of(states[0]))});
  }
  return works;
}

Works gated_rms_norm_work(const Model& model) {
  const at::Tensor values = model.random({model.shape.tokens, kDeltaHeads, kDeltaSize});
  const auto work = [=, gates = model.random(values.sizes()), weight = model.random({kDeltaSize})] {
    model.ops->gated_rms_norm(values, gates, {.weight = weight, .epsilon = 1e-6});
    return values;
  };
  return {{.name = "prefill", .work = work, .bytes = 3 * bytes_of(values)}};
}

}  // namespace

Works model_work(const std::string& op, const Ops& ops, const ModelShape& shape, const at::TensorOptions& options) {
  static const std::map<std::string, Works (*)(const Model&)> kMakers = {{"linear", linear_work},
                                                                         {"add_rms_norm", add_rms_norm_work},
                                                                         {"add_layer_norm", add_layer_norm_work},
                                                                         {"place_heads", place_heads_work},
                                                                         {"swiglu", swiglu_work},
                                                                         {"attend", attend_work},
                                                                         {"attend_patches", attend_patches_work},
                                                                         {"merge_attention", merge_attention_work},
                                                                         {"route", route_work},
                                                                         {"mix_experts", mix_experts_work},
                                                                         {"convolve", convolve_work},
                                                                         {"delta_rule", delta_rule_work},
                                                                         {"gated_rms_norm", gated_rms_norm_work}};
  TORCH_CHECK(kMakers.contains(op), "there is no workload for ", op);
  return kMakers.at(op)({.ops = &ops, .shape = shape, .options = options});
}

}  // namespace gelato::ops
