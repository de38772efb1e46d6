#pragma once

#include <vector>

#include "layers/scope.h"

namespace gelato {

// A channel's input is (byte - mean) / deviation.
struct PixelScale {
  std::vector<float> mean;
  std::vector<float> deviation;
};

// From bytes to patch embeddings. The checkpoint convolves two frames, but a still image fills both alike, so their
// weights are summed into one linear layer. It stays in float32, where that sum is not rounded again.
class PatchEmbedding {
 public:
  PatchEmbedding(const Scope& scope, int64_t merge_size, const PixelScale& scale);

  // From [height, width, 3] to [patches, hidden], with the patches of each merged cell together.
  at::Tensor operator()(const at::Tensor& rgb) const;

 private:
  at::ScalarType dtype_;
  int64_t merge_size_;
  int64_t patch_size_;
  at::Tensor mean_;  // for each value of a patch
  at::Tensor deviation_;
  at::Tensor weight_;
  at::Tensor bias_;
};

}  // namespace gelato
