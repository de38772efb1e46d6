#pragma once

#include <string>

#include "ops/launcher.h"
#include "ops/self_check.h"

// All in this folder is compiled only against a CUDA build of libtorch.
namespace gelato::ops::cuda {

CheckedOps select_for_gpu(const at::TensorOptions& options);

// The kernels of ops/kernels as machine code, for a compute capability such as 80. Needs no GPU.
std::string compile_kernels(int capability);
// Compiles at its first launch.
SharedLauncher make_launcher(int capability);

// With `split_keys`, a batch of single queries takes the kernel's path for decoding.
decltype(Ops::attend) flash_attention(bool split_keys);
decltype(Ops::attend_patches) flash_patch_attention();
// Times cuDNN against flash attention on the first large screenshot, and keeps the faster.
decltype(Ops::attend_patches) timed_patch_attention();

Ops::Work record_graph(const Ops::Work& work);

}  // namespace gelato::ops::cuda
