#include <ATen/ops/empty.h>

#include "ops/fused/fused.h"
#include "ops/operands.h"

// These have no way back to their reference ops: src/architectures/qwen35.ts admits only sizes that they take.
namespace gelato::ops::fused {

decltype(Ops::convolve) convolve(const SharedLauncher& launcher) {
  return [launcher](const at::Tensor& input, const at::Tensor& weight, const at::Tensor& states,
                    const StateSegments& segments, const at::Tensor& output) {
    TORCH_CHECK(in_packs({input}) && dense({weight, states, output}), "convolve: cannot take ", input.sizes());
    kernel_log::ran("convolve", "fused");
    launcher->launch(kernels::Convolve{.items = segments.chunks * kernels::pieces_in(input.size(1)),
                                       .sequences = sequences_of(segments),
                                       .width = input.size(1),
                                       .input = address(input),
                                       .input_stride = input.stride(0),
                                       .weight = address(weight),
                                       .states = address(states),
                                       .output = address(output)},
                     input.scalar_type());
  };
}

decltype(Ops::delta_rule) delta_steps(const SharedLauncher& launcher) {
  return [launcher](const DeltaInput& input, const at::Tensor& states, const StateSegments& segments,
                    const at::Tensor& output) {
    const kernels::DeltaOperands in = delta_operands(input, states, segments, output);
    kernel_log::ran("delta_rule", kDeltaSteps);
    launcher->launch(kernels::DeltaSteps{.items = in.sequences.count * in.value_heads, .in = in}, output.scalar_type());
  };
}

decltype(Ops::delta_rule) delta_chunks(const SharedLauncher& launcher) {
  return [launcher, steps = delta_steps(launcher)](const DeltaInput& input, const at::Tensor& states,
                                                   const StateSegments& segments, const at::Tensor& output) {
    using kernels::ChunkTable;
    using kernels::DeltaScan;
    const kernels::DeltaOperands in = delta_operands(input, states, segments, output);
    if (segments.most_rows == 1 || output.scalar_type() != at::kBFloat16 || in.key_size != kernels::kChunkedKeySize ||
        in.value_size % DeltaScan::kColumns != 0) {
      steps(input, states, segments, output);
      return;
    }
    kernel_log::ran("delta_rule", kDeltaChunks);
    const at::Tensor memory =
        at::empty({segments.chunks, in.value_heads, sizeof(ChunkTable)}, output.options().dtype(at::kByte));
    auto* const tables = static_cast<ChunkTable*>(address(memory));
    launcher->launch(kernels::DeltaPrepare{.blocks = segments.chunks * in.key_heads, .in = in, .tables = tables});
    launcher->launch(DeltaScan{.blocks = in.sequences.count * in.value_heads * in.value_size / DeltaScan::kColumns,
                               .in = in,
                               .tables = tables});
  };
}

decltype(Ops::gated_rms_norm) gated_rms_norm(const SharedLauncher& launcher) {
  return [launcher](const at::Tensor& values, const at::Tensor& gates, const NormWeight& norm) {
    TORCH_CHECK(in_packs({gates}) && dense({values, norm.weight}), "gated_rms_norm: cannot take ", values.sizes());
    kernel_log::ran("gated_rms_norm", "fused");
    launcher->launch(kernels::GatedRmsNorm{.items = values.size(0) * values.size(1),
                                           .heads = values.size(1),
                                           .head_size = values.size(2),
                                           .values = address(values),
                                           .gates = address(gates),
                                           .gate_stride = gates.stride(0),
                                           .norm = norm_operand(norm)},
                     values.scalar_type());
  };
}

}  // namespace gelato::ops::fused
