#pragma once

#include <vector>

#include "ops/cpu/kernels.h"
#include "ops/ops.h"

// What the linear layers and the experts share.
namespace gelato::ops::cpu {

Packer packer(const Kernels& kernels);
PackedWeight packed_weight(const Matrix& matrix);

// Runs whole matmuls side by side. Each is given as one block of all its rows, without its panels.
void multiply(const Kernels& kernels, const std::vector<MatmulBlock>& matmuls);

// Both are dense.
void swiglu_into(const Kernels& kernels, const at::Tensor& gate_up, const at::Tensor& output);

}  // namespace gelato::ops::cpu
