#include <array>

#include "ops/selection/trial_inputs.h"
#include "ops/selection/trials.h"

namespace gelato::ops::trials {
namespace {

// Two prefixes, one going on in place. Then what begins at their states, with fewer rows than the convolution keeps.
// Then single tokens. The first two rows belong to no segment.
std::vector<StateSegments> state_batches(const at::TensorOptions& options) {
  const int64_t many = 67;  // more chunks than a GPU has stages for
  return {StateSegments({{21, many, 0, 3}, {5, 16, 1, 1}}, options.device()),
          StateSegments({{2, 2, 3, 4}, {4, 1, 3, 2}, {many + 21, 2, 1, 1}}, options.device()),
          StateSegments({{many + 23, 1, 4, 4}, {many + 24, 1, 2, 0}}, options.device())};
}

int64_t rows_in(const std::vector<StateSegments>& batches) { return batches.back().list.back().first_row + 1; }

}  // namespace

Outputs convolve(const Ops& ops, const at::TensorOptions& options) {
  Inputs random(options);
  const std::vector<StateSegments> batches = state_batches(options);
  Outputs outputs;
  for (const int64_t width : {20, 388}) {
    const at::Tensor input = random({rows_in(batches), width + 8}, 2).narrow(1, 0, width);
    const at::Tensor weight = random({4, width});
    const at::Tensor states = random({5, 3, width});
    const at::Tensor output = random(input.sizes());
    for (const StateSegments& segments : batches) ops.convolve(input, weight, states, segments, output);
    outputs.insert(outputs.end(), {output, states});
  }
  return outputs;
}

Outputs delta_rule(const Ops& ops, const at::TensorOptions& options) {
  Inputs random(options);
  const std::vector<StateSegments> batches = state_batches(options);
  Outputs outputs;
  for (const auto& [key_heads, heads, key_size, value_size] :
       {std::array<int64_t, 4>{2, 4, 128, 128}, {2, 6, 36, 20}}) {
    const int64_t rows = rows_in(batches);
    // Keys that overlap, as those of neighbouring patches do, and heads that forget anything from nothing to all.
    const DeltaInput input{
        .heads = random({rows, (2 * key_heads * key_size) + (heads * value_size)}).add_(0.5),
        .gates = random({rows, 2 * heads}, 2),
        .a_log = random.shuffled(heads).to(at::kFloat).mul_(9.0 / static_cast<double>(heads)).sub_(6),
        .dt_bias = random.exact({heads}),
        .key_heads = key_heads};
    const at::Tensor states = random.exact({5, heads, key_size, value_size}, 0.3);
    const at::Tensor output = random({rows, heads, value_size}, 0.05);
    for (const StateSegments& segments : batches) ops.delta_rule(input, states, segments, output);
    outputs.insert(outputs.end(), {output, states.to(options)});
  }
  return outputs;
}

Outputs gated_rms_norm(const Ops& ops, const at::TensorOptions& options) {
  Inputs random(options);
  Outputs outputs;
  for (const int64_t size : {12, 128}) {
    outputs.push_back(random({7, 3, size}, 2));
    ops.gated_rms_norm(outputs.back(), random({7, 2, 3, size}, 3).select(1, 1),
                       {.weight = random({size}), .epsilon = 0.5});
  }
  return outputs;
}

}  // namespace gelato::ops::trials
