#include "ops/selection/trials.h"

#include <limits>

#include "ops/selection/trial_inputs.h"

namespace gelato::ops::trials {

Outputs add_rms_norm(const Ops& ops, const at::TensorOptions& options) {
  Inputs random(options);
  Outputs outputs;
  for (const int64_t width : {68, 2048}) {
    const at::Tensor hidden = random({7, width}, 3);
    outputs.push_back(ops.add_rms_norm(hidden, random({7, width}), {.weight = random({width}), .epsilon = 1e-6}));
    outputs.push_back(ops.add_rms_norm(hidden, {}, {.weight = random({width}), .epsilon = 2, .zero_centered = true}));
    outputs.push_back(hidden);
  }
  return outputs;
}

Outputs add_layer_norm(const Ops& ops, const at::TensorOptions& options) {
  Inputs random(options);
  Outputs outputs;
  for (const int64_t width : {68, 1152, 4608}) {
    const at::Tensor hidden = random({5, width}, 3).add_(20);
    const at::Tensor weight = random({width});
    const at::Tensor bias = random({width});
    outputs.push_back(ops.add_layer_norm(hidden, random({5, width}), weight, bias, 1e-6));
    outputs.push_back(ops.add_layer_norm(hidden, {}, weight, bias, 2));
    outputs.push_back(hidden);
  }
  return outputs;
}

Outputs place_heads(const Ops& ops, const at::TensorOptions& options) {
  Inputs random(options);
  Outputs outputs;
  for (const auto& [size, turned] : {std::pair{72, 72}, {80, 80}, {128, 128}, {272, 272}, {256, 64}}) {
    const at::Tensor projected = random({5, 3, 3, size}, 2);
    const at::Tensor cache = random({2, 11, 3, size});
    const at::Tensor angles = random.exact({5, turned / 2}, 3);
    const Rotation rotation{.cos = angles.cos(), .sin = angles.sin()};
    const HeadTransform whole{.norm = {.weight = random({size}), .epsilon = 0.5, .zero_centered = turned < size},
                              .rotation = rotation};
    HeadTransform cached = whole;
    cached.slots = random.shuffled(11).narrow(0, 0, 5);
    ops.place_heads(projected.select(1, 1), cached, cache[0]);
    ops.place_heads(projected.select(1, 2), {.slots = cached.slots}, cache[1]);
    ops.place_heads(projected.select(1, 0), whole, projected.select(1, 0));
    ops.place_heads(projected.select(1, 1), {.rotation = rotation}, projected.select(1, 1));
    const at::Tensor both = projected.narrow(1, 0, 2).flatten(1, 2);
    ops.place_heads(both, {.rotation = rotation}, both);
    outputs.insert(outputs.end(), {projected, cache});
  }
  return outputs;
}

Outputs swiglu(const Ops& ops, const at::TensorOptions& options) {
  Inputs random(options);
  return {ops.swiglu(random({9, 1536}, 3)), ops.swiglu(random({1, 40}, 60)), ops.swiglu(random({3, 14}))};
}

Outputs attend(const Ops& ops, const at::TensorOptions& options) {
  Inputs random(options);
  const int64_t many = length(options, 45, 2501);
  const std::vector<std::vector<Segment>> batches = {
      // A prefix, a chunk after others, a question and a single token, with their keys out of order.
      {{131, many + 40, 131}, {19, 9, many}, {7, 0, 7}, {1, many + 200, 30}},
      // A whole prefix that is not the first segment, and the long rest of another.
      {{3, 0, 4}, {many, 5, many}, {many / 2, 9, many}},
      // Decoding, where kernels may split long keys and fold the heads.
      {{1, 70, many}, {1, 3, 1}, {1, 5, 33}},
      {{1, 40, 9}, {1, 3, 17}},
      {{1, 11, many}}};
  Outputs outputs;
  for (const auto& [heads, key_heads, size] : {std::tuple{8, 2, 128}, {7, 1, 128}, {2, 1, 256}}) {
    const at::Tensor cache = random({2, many + 256, key_heads, size});
    for (const std::vector<Segment>& batch : batches) {
      // Not every cuDNN takes Qwen3.5's heads. It is checked when it first meets them.
      if (size > 128 && &batch == &batches[1]) continue;
      const Segments segments(batch, options.device());
      const at::Tensor queries = random({segments.total_queries, heads, size}, 2);
      for (const bool causal : {true, false}) {
        const Attended attended = ops.attend(queries, cache[0], cache[1], segments, causal);
        outputs.insert(outputs.end(), {attended.values, attended.log_sum_exp});
      }
    }
  }
  return outputs;
}

Outputs attend_patches(const Ops& ops, const at::TensorOptions& options) {
  Inputs random(options);
  Outputs outputs;
  // Some versions of cuDNN take only the second length.
  for (const int64_t patches : {length(options, 100, 8100), length(options, 128, 8192)}) {
    const Segments whole({{patches, 0, patches}}, options.device());
    const Segments windows({{64, 0, 64}, {4, 64, 4}, {patches - 68, 68, patches - 68}}, options.device());
    const std::vector<at::Tensor> heads = random({patches, 3, 2, patches % 128 == 0 ? 80 : 72}, 1.5).unbind(1);
    outputs.push_back(ops.attend_patches(heads[0], heads[1], heads[2], whole));
    outputs.push_back(ops.attend_patches(heads[0], heads[1], heads[2], windows));
  }
  return outputs;
}

Outputs merge_attention(const Ops& ops, const at::TensorOptions& options) {
  Inputs random(options);
  Outputs outputs;
  for (const double spread : {1, 200}) {
    const at::Tensor values = random({9, 3, 128});
    ops.merge_attention({.values = values.slice(0, 2), .log_sum_exp = random.exact({3, 9}, spread).t().slice(0, 2)},
                        {.values = random({7, 3, 128}), .log_sum_exp = random.exact({7, 3}, spread)});
    outputs.push_back(values);
  }
  return outputs;
}

Outputs route(const Ops& ops, const at::TensorOptions& options) {
  Inputs random(options);
  Outputs outputs;
  for (const auto& [experts, choices] : {std::pair{128, 8}, std::pair{45, 3}, std::pair{2, 2}}) {
    // No two logits of a token are equal, even in bfloat16.
    const at::Tensor logits = random.exact({9, experts}).argsort(int64_t{1}).sub(100).div(4).to(options);
    const Routing routing = ops.route(logits, choices);
    // As whole numbers, neighbouring experts would be within the tolerance of each other.
    outputs.push_back(logits.new_zeros(logits.sizes()).scatter_(1, routing.experts, routing.weights));

    // Whatever the logits, the experts must exist and differ.
    logits[0].fill_(1);
    logits[1].fill_(std::numeric_limits<float>::quiet_NaN());
    logits[2].fill_(-std::numeric_limits<float>::infinity());
    const at::Tensor chosen = std::get<0>(ops.route(logits, choices).experts.sort(int64_t{1}));
    outputs.push_back(
        chosen.diff().ne(0).all(1).logical_and_(chosen.clamp(0, experts - 1).eq(chosen).all(1)).to(options));
  }
  return outputs;
}

Outputs mix_experts(const Ops& ops, const at::TensorOptions& options) {
  constexpr int64_t kHidden = 264;
  constexpr int64_t kInner = 56;
  Inputs random(options);
  // This rank holds experts 2 to 7 of 10. Experts 2, 5 and 7 get no token, and 3 gets every one.
  Experts experts{
      .gate_up = random({6, kHidden, 2 * kInner}, 0.1), .down = random({6, kInner, kHidden}, 0.1), .first = 2};
  for (int64_t expert = 0; ops.pack_expert && expert < 6; ++expert) {
    experts.packed.push_back(
        {.gate_up = ops.pack_expert(experts.gate_up[expert].t()), .down = ops.pack_expert(experts.down[expert].t())});
  }
  Outputs outputs;
  for (const int64_t tokens : {int64_t{1}, length(options, 131, 1031)}) {
    const at::Tensor scores = random.exact({tokens, 10});
    for (const int64_t expert : {2, 5, 7}) scores.select(1, expert).fill_(-9);
    scores.select(1, 3).fill_(9);
    const Routing routing{.experts = std::get<1>(scores.topk(3)), .weights = random({tokens, 3})};
    outputs.push_back(ops.mix_experts(random({tokens, kHidden}), routing, experts));
  }
  // No token for this rank at all.
  const Routing elsewhere{.experts = random.shuffled(2).view({1, 2}), .weights = random({1, 2})};
  outputs.push_back(ops.mix_experts(random({1, kHidden}), elsewhere, experts));
  return outputs;
}

Outputs linear(const Ops& ops, const at::TensorOptions& options) {
  Inputs random(options);
  Outputs outputs;
  // The second weight is in bfloat16 whatever the model's type, as a checkpoint's is.
  for (const at::Tensor& stored : {random({20, 601}, 0.05), random({104, 72}, 0.2).to(at::kBFloat16)}) {
    const Matrix weight = ops.pack_linear ? ops.pack_linear(stored) : Matrix::unpacked(stored.to(options));
    const at::Tensor bias = random({weight.outputs});
    outputs.push_back(ops.linear(random({8, weight.inputs}), weight, {}, Activation::kNone));
    for (const Activation activation : {Activation::kNone, Activation::kGelu, Activation::kGeluTanh}) {
      for (const int64_t rows : {1, 131}) {
        outputs.push_back(ops.linear(random({rows, weight.inputs}), weight, bias, activation));
      }
    }
  }
  return outputs;
}

}  // namespace gelato::ops::trials
