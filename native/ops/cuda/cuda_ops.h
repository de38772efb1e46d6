#pragma once

#include <string>

#include "ops/fused/gpu_attention.h"
#include "ops/selection/selection.h"

// All in this folder is compiled only against a CUDA build of libtorch.
namespace gelato::ops::cuda {

// Compute capabilities.
inline constexpr int kAmpere = 80;
inline constexpr int kHopper = 90;

std::vector<TunableOp> tunables(const at::TensorOptions& options, Purpose purpose);
CheckedOps select_for_gpu(const at::TensorOptions& options, Purpose purpose);

// The kernels of ops/kernels for a compute capability such as 80. Needs no GPU.
std::string compile_kernels(int capability);
// Compiles at its first launch.
SharedLauncher make_launcher(int capability);

AttentionKernels attention_kernels(int capability, Purpose purpose);

Ops::Work record_graph(const Ops::Work& work);

}  // namespace gelato::ops::cuda
