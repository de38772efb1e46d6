#pragma once

#include <memory>

#include "layers/scope.h"
#include "models/config.h"

namespace gelato {

class VisionTower {
 public:
  VisionTower() = default;
  VisionTower(const VisionTower&) = delete;
  VisionTower& operator=(const VisionTower&) = delete;
  VisionTower(VisionTower&&) = delete;
  VisionTower& operator=(VisionTower&&) = delete;
  virtual ~VisionTower() = default;

  // From [height, width, 3] bytes to [levels, image tokens, decoder width]. Level 0 is the decoder's input, and
  // level n is added after its nth layer.
  virtual at::Tensor encode(const at::Tensor& rgb) = 0;
};

template <typename Tower>
std::unique_ptr<VisionTower> make_tower(const Scope& scope, const ModelConfig& config) {
  return std::make_unique<Tower>(scope, config);
}

}  // namespace gelato
