#include "layers/patch_embedding.h"

#include <ATen/ops/linear.h>
#include <ATen/ops/tensor.h>

namespace gelato {

PatchEmbedding::PatchEmbedding(const Scope& scope, int64_t merge_size, const PixelScale& scale)
    : dtype_(scope.runtime().options.dtype().toScalarType()),
      merge_size_(merge_size),
      patch_size_(scope.view("weight").size(-1)),
      mean_(at::tensor(scale.mean).repeat({patch_size_ * patch_size_}).to(scope.runtime().options.device())),
      deviation_(at::tensor(scale.deviation).repeat({patch_size_ * patch_size_}).to(mean_.device())),
      weight_(scope.allocate({scope.view("weight").size(0), mean_.size(0)}, at::kFloat)),
      bias_(scope.has("bias") ? scope.allocate({weight_.size(0)}, at::kFloat) : at::Tensor()) {
  scope.when_loaded(
      [weight = weight_, bias = bias_, frames = scope.load("weight"), stored = scope.load_if_present("bias")] {
        weight.copy_(frames.to(at::kFloat).sum(2).permute({0, 2, 3, 1}).flatten(1));
        if (bias.defined()) bias.copy_(stored);
      });
}

at::Tensor PatchEmbedding::operator()(const at::Tensor& rgb) const {
  const int64_t cell = merge_size_ * patch_size_;
  const at::Tensor patches =
      rgb.view({rgb.size(0) / cell, merge_size_, patch_size_, rgb.size(1) / cell, merge_size_, patch_size_ * 3})
          .permute({0, 3, 1, 4, 2, 5})
          .reshape({-1, weight_.size(1)});
  return at::linear(patches.to(at::kFloat).sub_(mean_).div_(deviation_), weight_, bias_).to(dtype_);
}

}  // namespace gelato
