#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "layers/patch_embedding.h"

// What the shapes of a checkpoint's tensors do not tell. src/architectures/read-config.ts reads and checks it.
namespace gelato {

struct TextConfig {
  int64_t layers = 0;
  int64_t head_size = 0;
  int64_t rotary_size = 0;     // the part of a head that is turned
  int64_t delta_key_size = 0;  // Qwen3.5
  double epsilon = 0;
  double rope_theta = 0;
  std::vector<int64_t> rope_sections;
  int64_t experts_per_token = 0;
};

struct VisionConfig {
  int64_t layers = 0;
  int64_t hidden_size = 0;
  int64_t heads = 0;
  int64_t patch_size = 0;
  int64_t merge_size = 0;
  std::vector<int64_t> deepstack_layers;       // Qwen3
  std::vector<int64_t> full_attention_layers;  // Qwen2.5
  int64_t window_size = 0;                     // Qwen2.5, in pixels
};

struct ModelConfig {
  std::string family;
  TextConfig text;
  VisionConfig vision;
  PixelScale pixel_scale;
};

}  // namespace gelato
