#pragma once

#include <functional>

#include "ops/launcher.h"
#include "ops/ops.h"

// Ops made of our own kernels. Each hands to its plain twin what its kernel cannot take, such as an odd width.
namespace gelato::ops::fused {

decltype(Ops::add_rms_norm) add_rms_norm(const SharedLauncher& launcher);
decltype(Ops::place_heads) place_heads(const SharedLauncher& launcher);
decltype(Ops::swiglu) swiglu(const SharedLauncher& launcher);
decltype(Ops::merge_attention) merge_attention(const SharedLauncher& launcher);

// Where there is no mask, runs `attend` with each group's heads as further rows. A tile of the kernel is then filled,
// and a prefix's keys are read once per group. With `except_decoding`, batches of single queries go as they are.
decltype(Ops::attend) with_folded_groups(const decltype(Ops::attend)& attend, bool except_decoding);

// [rows, inputs] × [groups, inputs, outputs]. `ends` is int32; rows after the last group may come out as anything.
using GroupedProduct =
    std::function<at::Tensor(const at::Tensor& rows, const at::Tensor& weights, const at::Tensor& ends)>;

GroupedProduct libtorch_grouped_product();
GroupedProduct own_grouped_product(const SharedLauncher& launcher);

// Sorts the tokens by expert on the device, so that the host never waits for the routing.
decltype(Ops::mix_experts) mix_experts(const SharedLauncher& launcher, const GroupedProduct& product);

}  // namespace gelato::ops::fused
