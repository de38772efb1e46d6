#include <algorithm>

#include "layers/mlp.h"
#include "layers/norm.h"
#include "layers/rotary.h"
#include "layers/vision_block.h"
#include "models/architecture.h"
#include "models/cell_grid.h"
#include "ops/device.h"

namespace gelato {
namespace {

at::Tensor reorder_cells(const at::Tensor& patches, const at::Tensor& order) {
  return patches.view({order.size(0), -1}).index_select(0, order).view(patches.sizes());
}

// Most blocks attend within square windows, so the cells are kept window by window until the end.
class Qwen25Tower : public VisionTower {
 public:
  Qwen25Tower(const Scope& scope, const ModelConfig& config)
      : config_(config.vision),
        embed_(scope / "patch_embed.proj", config_.merge_size, config.pixel_scale),
        rotary_(Rotary::for_patches(config_.hidden_size / config_.heads, scope.runtime().options.device())),
        merger_norm_(scope / "merger.ln_q", kVisionEpsilon),
        merger_(scope / "merger.mlp.0", scope / "merger.mlp.2", ops::Activation::kGelu) {
    for (int64_t i = 0; i < config_.layers; ++i) {
      const Scope block = scope / "blocks" / i;
      blocks_.emplace_back(block, config_.heads, GatedMlp(block / "mlp", alone_));
    }
  }

  at::Tensor encode(const at::Tensor& rgb) override {
    const CellGrid grid = CellGrid::of(rgb, config_);
    if (grid != tables_.grid) tables_ = make_tables(grid, rgb.device());
    const at::Tensor hidden = reorder_cells(embed_(rgb), tables_.window_order);
    at::Tensor delta;
    for (int64_t i = 0; i < config_.layers; ++i) {
      const bool full = std::ranges::count(config_.full_attention_layers, i) > 0;
      blocks_[i](hidden, delta, tables_.rotation, full ? tables_.whole : tables_.windows);
    }
    const at::Tensor tokens = merger_(merger_norm_(hidden, delta).view({grid.rows * grid.columns, -1}));
    return tokens.index_select(0, tables_.raster_order).unsqueeze(0);
  }

 private:
  // What depends on the size alone. Screenshots come sorted by size, so the latest is all that is worth keeping.
  struct Tables {
    CellGrid grid;
    at::Tensor window_order;
    at::Tensor raster_order;
    ops::Rotation rotation;
    ops::Segments windows;
    ops::Segments whole;
  };

  [[nodiscard]] Tables make_tables(const CellGrid& grid, at::Device device) const {
    const int64_t side = config_.window_size / config_.merge_size / config_.patch_size;
    const int64_t cell_patches = grid.merge * grid.merge;
    std::vector<int64_t> cells;
    std::vector<ops::Segment> windows;
    for (int64_t top = 0; top < grid.rows; top += side) {
      for (int64_t left = 0; left < grid.columns; left += side) {
        const int64_t first = std::ssize(cells) * cell_patches;
        for (int64_t row = top; row < std::min(top + side, grid.rows); ++row) {
          for (int64_t column = left; column < std::min(left + side, grid.columns); ++column) {
            cells.push_back((row * grid.columns) + column);
          }
        }
        const int64_t patches = (std::ssize(cells) * cell_patches) - first;
        windows.push_back({.queries = patches, .first_key = first, .keys = patches});
      }
    }
    const at::Tensor order = ops::upload(cells, device);
    return {.grid = grid,
            .window_order = order,
            .raster_order = order.argsort(),
            .rotation = rotary_(reorder_cells(grid.patch_positions(device), order)),
            .windows = ops::Segments(std::move(windows), device),
            .whole = ops::Segments({{.queries = grid.patches(), .first_key = 0, .keys = grid.patches()}}, device)};
  }

  VisionConfig config_;
  Group alone_;  // the tower is not split
  PatchEmbedding embed_;
  Rotary rotary_;
  std::vector<VisionBlock<RmsNorm, GatedMlp>> blocks_;
  RmsNorm merger_norm_;
  GeluMlp merger_;
  Tables tables_;
};

}  // namespace

Architecture qwen25() { return {.make_tower = make_tower<Qwen25Tower>, .interleaves_rope_sections = false}; }

}  // namespace gelato
