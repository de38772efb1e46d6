#include <ATen/ops/_grouped_mm.h>
#include <ATen/ops/empty.h>

#include "ops/fused/fused.h"
#include "ops/operands.h"
#include "ops/reference/plain.h"

namespace gelato::ops::fused {
namespace {

// All int32; see kernels::SortByExpert.
struct Sorted {
  at::Tensor ends;
  at::Tensor places;
  at::Tensor tokens;
};

Sorted sort_by_expert(Launcher& launcher, const at::Tensor& chosen, int64_t first, int64_t held) {
  const at::TensorOptions integers = chosen.options().dtype(at::kInt);
  const at::Tensor ends = at::empty({held + 1}, integers);
  const at::Tensor places = at::empty({chosen.numel()}, integers);
  const at::Tensor tokens = at::empty({chosen.numel()}, integers);
  launcher.launch(kernels::SortByExpert{.items = held + 1,
                                        .first_expert = first,
                                        .count = chosen.numel(),
                                        .choices = chosen.size(1),
                                        .chosen = chosen.const_data_ptr<int64_t>(),
                                        .ends = ends.mutable_data_ptr<int>(),
                                        .places = places.mutable_data_ptr<int>(),
                                        .tokens = tokens.mutable_data_ptr<int>()},
                  at::kFloat);
  return {.ends = ends.narrow(0, 0, held), .places = places, .tokens = tokens};
}

const int* computed_rows(const at::Tensor& ends) { return ends.const_data_ptr<int>() + ends.size(0) - 1; }

at::Tensor gather_rows(Launcher& launcher, const at::Tensor& input, const at::Tensor& rows, const at::Tensor& ends) {
  const at::Tensor output = at::empty({rows.size(0), input.size(1)}, input.options());
  launcher.launch(kernels::GatherRows{.items = rows.size(0) * kernels::pieces_in(input.size(1)),
                                      .width = input.size(1),
                                      .input = address(input),
                                      .rows = rows.const_data_ptr<int>(),
                                      .computed = computed_rows(ends),
                                      .output = address(output)},
                  input.scalar_type());
  return output;
}

}  // namespace

decltype(Ops::route) route(const SharedLauncher& launcher) {
  return [launcher](const at::Tensor& logits, int64_t choices) {
    if (falls_back("route", logits.is_contiguous() && choices > 0 && choices <= logits.size(1))) {
      return plain::route(logits, choices);
    }
    const Routing routing{.experts = at::empty({logits.size(0), choices}, logits.options().dtype(at::kLong)),
                          .weights = at::empty({logits.size(0), choices}, logits.options())};
    launcher->launch(kernels::Route{.items = logits.size(0),
                                    .experts = logits.size(1),
                                    .choices = choices,
                                    .logits = address(logits),
                                    .chosen = routing.experts.mutable_data_ptr<int64_t>(),
                                    .weights = address(routing.weights)},
                     logits.scalar_type());
    return routing;
  };
}

GroupedMatmul libtorch_grouped_matmul(const SharedLauncher& launcher) {
  return
      [launcher](const at::Tensor& input, const at::Tensor& rows, const at::Tensor& weights, const at::Tensor& ends) {
        kernel_log::ran("mix_experts", kLibtorchGroupedMatmul);
        return at::_grouped_mm(rows.defined() ? gather_rows(*launcher, input, rows, ends) : input, weights, ends);
      };
}

GroupedMatmul own_grouped_matmul(const SharedLauncher& launcher) {
  return [launcher](const at::Tensor& input, const at::Tensor& rows, const at::Tensor& weights,
                    const at::Tensor& ends) {
    TORCH_CHECK(input.scalar_type() == at::kBFloat16 && dense({input, weights}),
                "grouped matmul: needs dense bfloat16");
    kernel_log::ran("mix_experts", kOwnGroupedMatmul);
    const at::Tensor output = at::empty({(rows.defined() ? rows : input).size(0), weights.size(2)}, input.options());
    launcher->launch(kernels::GroupedMatmul{.input = static_cast<const kernels::Bfloat16*>(address(input)),
                                            .input_rows = static_cast<const int*>(address(rows)),
                                            .weights = static_cast<const kernels::Bfloat16*>(address(weights)),
                                            .ends = ends.const_data_ptr<int>(),
                                            .output = static_cast<kernels::Bfloat16*>(address(output)),
                                            .groups = static_cast<int>(weights.size(0)),
                                            .inputs = static_cast<int>(weights.size(1)),
                                            .outputs = static_cast<int>(weights.size(2))},
                     output.size(0));
    return output;
  };
}

decltype(Ops::mix_experts) mix_experts(const SharedLauncher& launcher, const GroupedMatmul& matmul) {
  return [launcher, matmul](const at::Tensor& tokens, const Routing& routing, const Experts& experts) {
    constexpr int64_t kChunk = kernels::GroupedMatmul::kChunk;
    if (experts.down.size(1) % kChunk != 0 || experts.down.size(2) % kChunk != 0 || !dense({tokens}) ||
        routing.experts.numel() > kernels::SortByExpert::kMostChoices) {
      kernel_log::ran("mix_experts", "plain");
      return plain::mix_experts(tokens, routing, experts);
    }
    const int64_t held = experts.down.size(0);
    const Sorted sorted = sort_by_expert(*launcher, routing.experts.contiguous(), experts.first, held);
    const at::Tensor inner =
        swiglu_rows(*launcher, matmul(tokens, sorted.tokens, experts.gate_up, sorted.ends), computed_rows(sorted.ends));
    const at::Tensor outputs = matmul(inner, {}, experts.down, sorted.ends).contiguous();
    const at::Tensor weights = routing.weights.contiguous();
    const at::Tensor mixed = at::empty(tokens.sizes(), tokens.options());
    launcher->launch(kernels::CombineExperts{.items = tokens.size(0) * kernels::pieces_in(tokens.size(1)),
                                             .width = tokens.size(1),
                                             .choices = routing.experts.size(1),
                                             .outputs = address(outputs),
                                             .places = sorted.places.const_data_ptr<int>(),
                                             .weights = address(weights),
                                             .computed = computed_rows(sorted.ends),
                                             .mixed = address(mixed)},
                     tokens.scalar_type());
    return mixed;
  };
}

}  // namespace gelato::ops::fused
