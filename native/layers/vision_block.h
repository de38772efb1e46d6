#pragma once

#include <utility>

#include "layers/linear.h"
#include "layers/scope.h"
#include "ops/device.h"

namespace gelato {

inline constexpr double kVisionEpsilon = 1e-6;

// A transformer block over the patches of one screenshot, whole on every rank.
template <typename Norm, typename Mlp>
class VisionBlock {
 public:
  VisionBlock(const Scope& scope, int64_t heads, Mlp mlp)
      : ops_(&scope.runtime().ops),
        heads_(heads),
        attention_norm_(scope / "norm1", kVisionEpsilon),
        mlp_norm_(scope / "norm2", kVisionEpsilon),
        query_key_value_(scope / "attn.qkv"),
        output_(scope / "attn.proj"),
        mlp_(std::move(mlp)) {}

  // The block's input is `hidden` plus `delta`, if defined, and so is its output: the last add is left to the next
  // norm, which makes it on the way. Patches attend within their own window.
  void operator()(const at::Tensor& hidden, at::Tensor& delta, const ops::Rotation& rotation,
                  const ops::Segments& windows) const {
    const at::Tensor attended = attend(hidden, std::exchange(delta, at::Tensor()), rotation, windows);
    const int64_t pass = ops::rows_per_pass(hidden.device());
    for (int64_t row = 0; row < hidden.size(0); row += pass) {
      const at::Tensor rows = hidden.slice(0, row, row + pass);
      const at::Tensor output = mlp_(mlp_norm_(rows, output_(attended.slice(0, row, row + pass))));
      if (pass >= hidden.size(0)) {
        delta = output;
      } else {
        rows.add_(output);  // while they are in the cache
      }
    }
  }

 private:
  [[nodiscard]] at::Tensor attend(const at::Tensor& hidden, const at::Tensor& delta, const ops::Rotation& rotation,
                                  const ops::Segments& windows) const {
    const at::Tensor heads = query_key_value_(attention_norm_(hidden, delta)).view({hidden.size(0), 3, heads_, -1});
    const at::Tensor queries_and_keys = heads.narrow(1, 0, 2).view({hidden.size(0), 2 * heads_, -1});
    ops_->place_heads(queries_and_keys, {.rotation = rotation}, queries_and_keys);
    return ops_->attend_patches(heads.select(1, 0), heads.select(1, 1), heads.select(1, 2), windows).flatten(1);
  }

  const ops::Ops* ops_;
  int64_t heads_;
  Norm attention_norm_;
  Norm mlp_norm_;
  Linear query_key_value_;
  Linear output_;
  Mlp mlp_;
};

}  // namespace gelato
