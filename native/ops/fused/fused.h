#pragma once

#include <functional>

#include "ops/fused/launcher.h"
#include "ops/ops.h"

// Ops that do in one kernel what takes ATen several. Each hands to its reference op what its kernel cannot take, such
// as an odd width.
namespace gelato::ops::fused {

inline constexpr const char* kGeluEpilogue = "GELU epilogue";
// libtorch's matmul, with the bias and GELU applied before the result is written.
at::Tensor linear(const at::Tensor& input, const Matrix& weight, const at::Tensor& bias, Activation activation);

decltype(Ops::add_rms_norm) add_rms_norm(const SharedLauncher& launcher);
decltype(Ops::add_layer_norm) add_layer_norm(const SharedLauncher& launcher);
decltype(Ops::place_heads) place_heads(const SharedLauncher& launcher);
decltype(Ops::swiglu) swiglu(const SharedLauncher& launcher);
// If `computed` is set, it points to the number of rows on the device, and the later ones may come out as anything.
at::Tensor swiglu_rows(Launcher& launcher, const at::Tensor& gate_up, const int* computed);
decltype(Ops::merge_attention) merge_attention(const SharedLauncher& launcher);

decltype(Ops::convolve) convolve(const SharedLauncher& launcher);
decltype(Ops::gated_rms_norm) gated_rms_norm(const SharedLauncher& launcher);
inline constexpr const char* kDeltaSteps = "token by token";
inline constexpr const char* kDeltaChunks = "chunked";
decltype(Ops::delta_rule) delta_steps(const SharedLauncher& launcher);
// On tensor cores, for prompts in bfloat16 at the real head sizes. The rest goes to `delta_steps`.
decltype(Ops::delta_rule) delta_chunks(const SharedLauncher& launcher);

decltype(Ops::route) route(const SharedLauncher& launcher);

// [rows, inputs] × [groups, inputs, outputs], where `rows`, if defined, picks the rows from `input`. It and `ends` are
// int32. Rows after the last group may come out as anything.
using GroupedMatmul = std::function<at::Tensor(const at::Tensor& input, const at::Tensor& rows,
                                               const at::Tensor& weights, const at::Tensor& ends)>;

inline constexpr const char* kLibtorchGroupedMatmul = "libtorch's grouped matmul";
inline constexpr const char* kOwnGroupedMatmul = "our grouped matmul";
GroupedMatmul libtorch_grouped_matmul(const SharedLauncher& launcher);
GroupedMatmul own_grouped_matmul(const SharedLauncher& launcher);

// Sorts the tokens by expert on the device, so that the host never waits for the routing.
decltype(Ops::mix_experts) mix_experts(const SharedLauncher& launcher, const GroupedMatmul& matmul);

}  // namespace gelato::ops::fused
