#pragma once

#include <memory>
#include <string>

#include "models/vision_tower.h"

namespace gelato {

// What a family of models does in its own way. The rest of the decoder follows from the tensors that it finds.
struct Architecture {
  std::unique_ptr<VisionTower> (*make_tower)(const Scope& scope, const ModelConfig& config);
  bool interleaves_rope_sections;
};

// By its name in src/architectures/registry.ts.
Architecture architecture_of(const std::string& family);

// Each is in the file of its name.
Architecture qwen3();
Architecture qwen25();

}  // namespace gelato
