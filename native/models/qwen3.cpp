#include <ATen/ops/stack.h>
#include <ATen/ops/upsample_bilinear2d.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "layers/mlp.h"
#include "layers/norm.h"
#include "layers/rotary.h"
#include "layers/vision_block.h"
#include "models/architecture.h"
#include "models/cell_grid.h"

namespace gelato {
namespace {

// Joins the patches of each cell into a token. Deepstack mergers normalise after joining, the last one before.
class Merger {
 public:
  explicit Merger(const Scope& scope)
      : norm_(scope / "norm", kVisionEpsilon),
        mlp_(scope / "linear_fc1", scope / "linear_fc2", ops::Activation::kGelu) {}

  at::Tensor operator()(const at::Tensor& hidden, const at::Tensor& delta, const CellGrid& grid) const {
    return mlp_(norm_(hidden, delta).view({grid.rows * grid.columns, -1}));
  }

 private:
  LayerNorm norm_;
  GeluMlp mlp_;
};

class Qwen3Tower : public VisionTower {
 public:
  Qwen3Tower(const Scope& scope, const ModelConfig& config)
      : config_(config.vision),
        embed_(scope / "patch_embed.proj", config_.merge_size, config.pixel_scale),
        learned_positions_(scope.load("pos_embed.weight")),
        rotary_(Rotary::for_patches(config_.hidden_size / config_.heads, learned_positions_.device())),
        merger_(scope / "merger") {
    for (int64_t i = 0; i < config_.layers; ++i) {
      const Scope block = scope / "blocks" / i;
      blocks_.emplace_back(block, config_.heads,
                           GeluMlp(block / "mlp.linear_fc1", block / "mlp.linear_fc2", ops::Activation::kGeluTanh));
    }
    for (int64_t i = 0; i < std::ssize(config_.deepstack_layers); ++i) {
      deepstack_.emplace(config_.deepstack_layers[i], scope / "deepstack_merger_list" / i);
    }
  }

  at::Tensor encode(const at::Tensor& rgb) override {
    const CellGrid grid = CellGrid::of(rgb, config_);
    if (grid != tables_.grid) tables_ = make_tables(grid);
    const at::Tensor hidden = embed_(rgb);
    at::Tensor delta = tables_.positions;
    std::vector<at::Tensor> levels(1);
    for (int64_t i = 0; i < config_.layers; ++i) {
      blocks_[i](hidden, delta, tables_.rotation, tables_.whole);
      if (deepstack_.contains(i)) levels.push_back(deepstack_.at(i)(hidden, std::exchange(delta, at::Tensor()), grid));
    }
    levels[0] = merger_(hidden, delta, grid);
    return at::stack(levels);
  }

 private:
  // What depends on the size alone. Screenshots come sorted by size, so the latest is all that is worth keeping.
  struct Tables {
    CellGrid grid;
    at::Tensor positions;
    ops::Rotation rotation;
    ops::Segments whole;
  };

  [[nodiscard]] Tables make_tables(const CellGrid& grid) const {
    const at::Device device = learned_positions_.device();
    const int64_t side = std::lround(std::sqrt(learned_positions_.size(0)));
    const at::Tensor square = learned_positions_.view({1, side, side, -1}).permute({0, 3, 1, 2});
    const at::Tensor stretched =
        at::upsample_bilinear2d(square, {grid.rows * grid.merge, grid.columns * grid.merge}, /*align_corners=*/true);
    return {.grid = grid,
            .positions = grid.in_cell_order(stretched[0].permute({1, 2, 0})).contiguous(),
            .rotation = rotary_(grid.patch_positions(device)),
            .whole = ops::Segments({{.queries = grid.patches(), .first_key = 0, .keys = grid.patches()}}, device)};
  }

  VisionConfig config_;
  PatchEmbedding embed_;
  at::Tensor learned_positions_;
  Rotary rotary_;
  std::vector<VisionBlock<LayerNorm, GeluMlp>> blocks_;
  std::map<int64_t, Merger> deepstack_;  // by the block that they follow
  Merger merger_;
  Tables tables_;
};

}  // namespace

Architecture qwen3() { return {.make_tower = make_tower<Qwen3Tower>, .interleaves_rope_sections = true}; }

}  // namespace gelato
