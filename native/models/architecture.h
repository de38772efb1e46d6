#pragma once

#include <map>
#include <memory>
#include <string>

#include "layers/scope.h"
#include "models/config.h"

namespace gelato {

class VisionTower {
 public:
  virtual ~VisionTower() = default;

  // From [height, width, 3] bytes to [levels, image tokens, decoder width]. Level 0 is the decoder's input, and
  // level n is added after its nth layer.
  virtual at::Tensor encode(const at::Tensor& rgb) = 0;
};

template <typename Tower>
std::unique_ptr<VisionTower> make_tower(const Scope& scope, const ModelConfig& config) {
  return std::make_unique<Tower>(scope, config);
}

// What a family of models does in its own way. The rest of the decoder follows from the tensors that it finds.
struct Architecture {
  std::unique_ptr<VisionTower> (*make_tower)(const Scope& scope, const ModelConfig& config);
  bool interleaves_rope_sections;
  bool zero_centered_norms = false;  // in the decoder
};

// Each is in the file of its name.
Architecture qwen3();
Architecture qwen25();
Architecture qwen35();

// By its name in src/architectures/registry.ts.
inline Architecture architecture_of(const std::string& family) {
  static const std::map<std::string, Architecture> kArchitectures = {
      {"qwen3", qwen3()}, {"qwen2.5", qwen25()}, {"qwen3.5", qwen35()}};
  return kArchitectures.at(family);
}

}  // namespace gelato
