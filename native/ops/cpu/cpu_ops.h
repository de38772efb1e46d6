#pragma once

#include <vector>

#include "ops/cpu/kernels.h"
#include "ops/fused/launcher.h"
#include "ops/selection/self_check.h"

namespace gelato::ops::cpu {

SharedLauncher make_launcher();

// The kernels that this processor can run on a model of that type, the likely fastest first.
std::vector<const Kernels*> supported_kernels(at::ScalarType dtype);

// All the candidates for this processor.
std::vector<TunableOp> tunables(const at::TensorOptions& options);
// Those of `sets` alone.
std::vector<TunableOp> kernel_tunables(const std::vector<const Kernels*>& sets);

// Each puts one op into the table.
void use_linear(const Kernels& kernels, Ops& ops);
void use_swiglu(const Kernels& kernels, Ops& ops);
void use_experts(const Kernels& kernels, Ops& ops);
void use_attention(const Kernels& kernels, Ops& ops);
void use_patch_attention(const Kernels& kernels, Ops& ops);
void use_convolve(const Kernels& kernels, Ops& ops);
void use_delta_rule(const Kernels& kernels, Ops& ops);
void use_gated_rms_norm(const Kernels& kernels, Ops& ops);

// libtorch's oneDNN, on weights that it has packed once. It cannot widen them, so it is for bfloat16 models.
bool onednn_has_bfloat16();
void use_onednn_linear(Ops& ops);

}  // namespace gelato::ops::cpu
