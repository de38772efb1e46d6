#include <ATen/Parallel.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "ops/cpu/cpu_ops.h"
#include "ops/cpu/tasks.h"
#include "ops/operands.h"

namespace gelato::ops::cpu {
namespace {

// Each task prepares the chunks again, which fewer columns would not repay.
constexpr int64_t kLeastStateColumns = 64;

template <typename Use>
void each_row(int64_t rows, int64_t width, Use use) {
  at::parallel_for(0, rows, divide_up(1 << 15, width), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) use(row);
  });
}

void convolve_with(const Kernels& kernels, const at::Tensor& input, const at::Tensor& weight, const at::Tensor& states,
                   const StateSegments& segments, const at::Tensor& output) {
  constexpr int64_t kKept = kernels::kTaps - 1;
  const int64_t width = input.size(1);
  for (const StateSegment& segment : segments.list) {
    const auto row_at = [&](int64_t row) {
      return row < 0 ? rows_of(states, ((segment.from * kKept) + row + kKept) * width).data
                     : rows_of(input, (segment.first_row + row) * input.stride(0)).data;
    };
    each_row(segment.rows, width, [&](int64_t row) {
      kernels.convolve({{row_at(row - 3), row_at(row - 2), row_at(row - 1), row_at(row)}}, rows_of(weight),
                       rows_of(output, (segment.first_row + row) * width), width);
    });
    for (int64_t kept = 0; kept < kKept; ++kept) {
      std::memcpy(rows_of(states, ((segment.to * kKept) + kept) * width).data, row_at(segment.rows - kKept + kept),
                  width * input.element_size());
    }
  }
}

void delta_rule_with(const Kernels& kernels, const DeltaInput& input, const at::Tensor& states,
                     const StateSegments& segments, const at::Tensor& output) {
  using kernels::Bfloat16;
  const kernels::DeltaOperands in = fused::delta_operands(input, states, segments, output);
  TORCH_CHECK(std::max(in.key_size, in.value_size) <= kMostHeadSize, "delta_rule: cannot take ", states.sizes());
  const bool narrow = output.scalar_type() == at::kBFloat16;
  const int64_t panels = divide_up(in.value_size, kernels.panel_width);
  std::vector<Strip> strips;
  for (const StateSegment& segment : segments.list) {
    strips.insert(strips.end(), in.value_heads,
                  {.pieces = panels, .piece_cost = 4 * (segment.rows + 1) * in.key_size * kernels.panel_width});
  }
  run_strips(strips, kLeastStateColumns / kernels.panel_width, panels, [&](const Task& task, void* scratch) {
    const auto [first_row, rows, from, to] = segments.list[task.strip / in.value_heads];
    const int64_t head = task.strip % in.value_heads;
    const int64_t column = task.first * kernels.panel_width;
    std::vector<float> betas;
    std::vector<float> decays;
    for (int64_t row = first_row; row < first_row + rows; ++row) {
      betas.push_back(narrow ? in.beta<Bfloat16>(row, head) : in.beta<float>(row, head));
      decays.push_back(std::exp(narrow ? in.log_decay<Bfloat16>(row, head) : in.log_decay<float>(row, head)));
    }
    kernels.delta_rule({.queries = rows_of(input.heads, in.query_at(first_row, head)),
                        .keys = rows_of(input.heads, in.key_at(first_row, head)),
                        .values = rows_of(input.heads, in.value_at(first_row, head) + column),
                        .output = rows_of(output, in.output_at(first_row, head) + column),
                        .betas = betas.data(),
                        .decays = decays.data(),
                        .from = in.state(from, head) + column,
                        .to = in.state(to, head) + column,
                        .state_stride = in.value_size,
                        .rows = rows,
                        .key_size = in.key_size,
                        .columns = std::min(task.end * kernels.panel_width, in.value_size) - column,
                        .epsilon = kernels::kL2Epsilon},
                       scratch);
  });
}

void gated_rms_norm_with(const Kernels& kernels, const at::Tensor& values, const at::Tensor& gates,
                         const NormWeight& norm) {
  each_row(values.size(0), values.stride(0), [&](int64_t row) {
    kernels.gated_rms_norm(rows_of(values, row * values.stride(0)), rows_of(gates, row * gates.stride(0)).data,
                           norm.weight.const_data_ptr(), values.size(2), static_cast<float>(norm.epsilon));
  });
}

}  // namespace

void use_convolve(const Kernels& kernels, Ops& ops) {
  ops.convolve = std::bind_front(convolve_with, std::cref(kernels));
}

void use_delta_rule(const Kernels& kernels, Ops& ops) {
  ops.delta_rule = std::bind_front(delta_rule_with, std::cref(kernels));
}

void use_gated_rms_norm(const Kernels& kernels, Ops& ops) {
  ops.gated_rms_norm = std::bind_front(gated_rms_norm_with, std::cref(kernels));
}

}  // namespace gelato::ops::cpu
