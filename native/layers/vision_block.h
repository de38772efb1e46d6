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

  // Updates `hidden` in place. Patches attend within their own window.
  void operator()(const at::Tensor& hidden, const ops::Rotation& rotation, const ops::Segments& windows) const {
    const at::Tensor attended = attend(hidden, rotation, windows);
    const int64_t pass = ops::rows_per_pass(hidden.device());
    for (int64_t row = 0; row < hidden.size(0); row += pass) {
      const at::Tensor rows = hidden.slice(0, row, row + pass);
      rows.add_(output_(attended.slice(0, row, row + pass)));
      rows.add_(mlp_(mlp_norm_(rows)));
    }
  }

 private:
  [[nodiscard]] at::Tensor attend(const at::Tensor& hidden, const ops::Rotation& rotation,
                                  const ops::Segments& windows) const {
    const at::Tensor heads = query_key_value_(attention_norm_(hidden)).view({hidden.size(0), 3, heads_, -1});
    const at::Tensor queries = heads.select(1, 0);
    const at::Tensor keys = heads.select(1, 1);
    ops_->place_heads(queries, {.rotation = rotation}, queries);
    ops_->place_heads(keys, {.rotation = rotation}, keys);
    return ops_->attend_patches(queries, keys, heads.select(1, 2), windows).flatten(1);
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
