#include "ops/cpu/linear.h"

#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/gelu.h>

#include <algorithm>

#include "ops/cpu/cpu_ops.h"
#include "ops/cpu/tasks.h"

namespace gelato::ops::cpu {
namespace {

constexpr int64_t kRowMultiple = 48;  // whole tiles for every micro-kernel
constexpr int64_t kLeastColumns = 64;

}  // namespace

Packer packer(const Kernels& kernels) {
  return {.size =
              [&kernels](int64_t outputs, int64_t inputs) {
                return divide_up(outputs, kernels.panel_width) * kernels.panel_width *
                       divide_up(inputs, kernels.depth_multiple) * kernels.depth_multiple;
              },
          .fill =
              [&kernels](const Matrix& matrix, int64_t first_output, int64_t first_input, const at::Tensor& part) {
                kernels.pack({.data = part.const_data_ptr(),
                              .outputs = {.first = first_output, .count = part.size(0), .stride = part.stride(0)},
                              .inputs = {.first = first_input, .count = part.size(1), .stride = part.stride(1)}},
                             packed_weight(matrix));
              }};
}

PackedWeight packed_weight(const Matrix& matrix) {
  return {.data = matrix.values.data_ptr(),
          .outputs = matrix.outputs,
          .inputs = matrix.inputs,
          .bfloat16 = matrix.values.scalar_type() == at::kBFloat16};
}

void multiply(const Kernels& kernels, const std::vector<MatmulBlock>& matmuls) {
  std::vector<MatmulBlock> blocks;
  std::vector<Strip> strips;
  for (const MatmulBlock& whole : matmuls) {
    for (int64_t done = 0; done < whole.rows; done += blocks.back().rows) {
      const int64_t left = whole.rows - done;
      const int64_t even = divide_up(left, divide_up(left, kBlockRows));
      MatmulBlock& block = blocks.emplace_back(whole);
      block.first_row += done;
      block.rows = std::min(left, divide_up(even, kRowMultiple) * kRowMultiple);
      strips.push_back(
          {.pieces = divide_up(whole.weight.outputs, kernels.panel_width),
           .piece_cost = std::max(block.rows, kMemoryBoundRows) * whole.weight.inputs * kernels.panel_width});
    }
  }
  run_strips(strips, kLeastColumns / kernels.panel_width, kBlockColumns / kernels.panel_width,
             [&](const Task& task, void* scratch) {
               MatmulBlock block = blocks[task.strip];
               block.first_panel = task.first;
               block.end_panel = task.end;
               kernels.matmul(block, scratch);
             });
}

void swiglu_into(const Kernels& kernels, const at::Tensor& gate_up, const at::Tensor& output) {
  const Rows from = rows_of(gate_up);
  const Rows to = rows_of(output);
  const int64_t width = output.size(1);
  at::parallel_for(0, output.size(0), divide_up(1 << 15, width), [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) kernels.swiglu(from, to, row, width);
  });
}

void use_linear(const Kernels& kernels, Ops& ops) {
  ops.pack_linear = packer(kernels);
  ops.linear = [&kernels](const at::Tensor& input, const Matrix& weight, const at::Tensor& bias,
                          Activation activation) {
    TORCH_CHECK(input.dim() == 2 && input.size(1) == weight.inputs, "linear: ", input.sizes(), " by ", weight.inputs,
                " inputs");
    const at::Tensor dense = input.contiguous();
    at::Tensor output = at::empty({input.size(0), weight.outputs}, input.options());
    multiply(kernels, {{.input = rows_of(dense),
                        .weight = packed_weight(weight),
                        .bias = rows_of(bias),
                        .gelu_tanh = activation == Activation::kGeluTanh,
                        .output = rows_of(output),
                        .rows = input.size(0)}});
    return activation == Activation::kGelu ? at::gelu_(output) : output;
  };
}

void use_swiglu(const Kernels& kernels, Ops& ops) {
  ops.swiglu = [&kernels](const at::Tensor& gate_up) {
    const at::Tensor output = at::empty({gate_up.size(0), gate_up.size(1) / 2}, gate_up.options());
    swiglu_into(kernels, gate_up.contiguous(), output);
    return output;
  };
}

}  // namespace gelato::ops::cpu
