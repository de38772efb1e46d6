#pragma once

#include <map>
#include <string>

#include "binding/fields.h"
#include "binding/requests.h"
#include "engine/rank.h"
#include "parallel/shared_store.h"

// The arguments of the engine addon, as src/engine/addons.ts declares them.
namespace gelato::binding {

inline at::ScalarType dtype_named(const std::string& name) {
  static const std::map<std::string, at::ScalarType> kTypes = {{"float32", at::kFloat},
                                                               {"bfloat16", at::kBFloat16},
                                                               {"float16", at::kHalf},
                                                               {"float8_e4m3fn", at::kFloat8_e4m3fn},
                                                               {"float8_e5m2", at::kFloat8_e5m2}};
  return kTypes.at(name);
}

inline ops::OpSet op_set_named(const std::string& name) {
  using enum ops::OpSet;
  static const std::map<std::string, ops::OpSet> kSets = {
      {"fast", kFast}, {"eager", kEager}, {"flash", kFlash}, {"plain", kPlain}};
  return kSets.at(name);
}

inline RankOptions rank_options_from(const Fields& options) {
  return {.device = options.text("device"),
          .dtype = dtype_named(options.text("dtype")),
          .threads = static_cast<int>(options.integer("threads")),
          .ops = op_set_named(options.text("ops")),
          .rehearses = options.has("rehearses") && options.flag("rehearses"),
          .membership = {.rank = static_cast<int>(options.integer("rank")),
                         .size = static_cast<int>(options.integer("ranks")),
                         .meeting_file = options.text("meetingFile")}};
}

inline StoreAddress store_address_from(const Fields& address) {
  return {.host = address.text("host"),
          .port = static_cast<int>(address.integer("port")),
          .timeout_seconds = static_cast<int>(address.integer("timeoutSeconds"))};
}

inline ModelConfig model_config_from(const Fields& model) {
  const Fields config = model.object("config");
  const Fields text = config.object("text");
  const Fields vision = config.object("vision");
  const Fields scale = model.object("pixelScale");
  return {.family = config.text("family"),
          .text = {.layers = text.integer("layers"),
                   .head_size = text.integer("headSize"),
                   .rotary_size = text.integer(text.has("rotarySize") ? "rotarySize" : "headSize"),
                   .delta_key_size = text.has("deltaNet") ? text.object("deltaNet").integer("keySize") : 0,
                   .epsilon = text.number("epsilon"),
                   .rope_theta = text.number("ropeTheta"),
                   .rope_sections = text.numbers("ropeSections"),
                   .experts_per_token = text.integer("expertsPerToken")},
          .vision = {.layers = vision.integer("layers"),
                     .hidden_size = vision.integer("hiddenSize"),
                     .heads = vision.integer("heads"),
                     .patch_size = vision.integer("patchSize"),
                     .merge_size = vision.integer("mergeSize"),
                     .deepstack_layers = vision.numbers("deepstackLayers"),
                     .full_attention_layers = vision.numbers("fullAttentionLayers"),
                     .window_size = vision.integer("windowSize")},
          .pixel_scale = {.mean = scale.numbers<float>("mean"), .deviation = scale.numbers<float>("deviation")}};
}

inline Box box_from(const Fields& box) { return {.start = box.numbers("start"), .shape = box.numbers("shape")}; }

inline Piece piece_from(const Fields& piece) {
  return {.file = piece.text("file"), .offset = piece.integer("offset"), .box = box_from(piece)};
}

inline LoadRound load_round_from(const Fields& round) {
  const auto read_from = [](const Fields& read) {
    return FileRead{.file = read.text("file"),
                    .offset = read.integer("offset"),
                    .bytes = read.integer("bytes"),
                    .used_bytes = read.integer("usedBytes"),
                    .at = read.integer("at")};
  };
  const auto slab_from = [](const Fields& slab) {
    return Slab{.tensor = slab.integer("tensor"), .box = box_from(slab), .at = slab.integer("at")};
  };
  return {.reads = round.objects("reads", read_from),
          .slabs = round.objects("slabs", slab_from),
          .checksums = round.flag("checksums")};
}

inline StoredValues stored_values_from(const Fields& values) {
  return {.dtype = dtype_named(values.text("dtype")),
          .rounded_to = dtype_named(values.text(values.has("roundedTo") ? "roundedTo" : "dtype")),
          .shape = values.numbers("shape"),
          .pieces = values.objects("pieces", piece_from)};
}

inline BlockScale block_scale_from(const Fields& scale) {
  return {.values = stored_values_from(scale.object("values")), .block = scale.numbers("block")};
}

inline LoraDelta lora_delta_from(const Fields& delta) {
  return {.a = stored_values_from(delta.object("a")),
          .b = stored_values_from(delta.object("b")),
          .scaling = delta.number("scaling"),
          .per_expert = delta.flag("perExpert"),
          .inputs_first = delta.flag("inputsFirst"),
          .magnitude = delta.optional("magnitude", stored_values_from)};
}

inline StoredTensor stored_tensor_from(const Fields& tensor) {
  return {.name = tensor.text("name"),
          .values = stored_values_from(tensor),
          .transposed = tensor.has("transposed") && tensor.flag("transposed"),
          .scale = tensor.optional("scale", block_scale_from),
          .deltas = tensor.has("deltas") ? tensor.objects("deltas", lora_delta_from) : std::vector<LoraDelta>()};
}

inline EngineRequest screenshot_from(const Fields& screenshot) {
  const auto bytes = [&](const char* name) {
    return screenshot.has(name) ? screenshot.bytes(name) : std::span<uint8_t>();
  };
  return {.prefixes = prefixes_from(screenshot),
          .owner = screenshot.integer("owner"),
          .rgb = bytes("rgb"),
          .features = bytes("features"),
          .features_copy = bytes("featuresCopy")};
}

inline std::vector<Upcoming> upcoming_from(const Fields& step) {
  if (!step.has("upcoming")) return {};
  return step.objects("upcoming", [](const Fields& image) {
    return Upcoming{.id = image.integer("id"), .bytes = image.bytes("bytes")};
  });
}

inline ops::ModelShape model_shape_from(const Fields& input) {
  const Fields text = input.object("config").object("text");
  const Fields vision = input.object("config").object("vision");
  const int64_t merge = vision.integer("mergeSize");
  return {.tokens = input.integer("imageTokens"),
          .hidden_size = text.integer("hiddenSize"),
          .heads = text.integer("heads"),
          .key_heads = text.integer("keyValueHeads"),
          .head_size = text.integer("headSize"),
          .experts = text.integer("experts"),
          .experts_per_token = text.integer("expertsPerToken"),
          .expert_inner_size = text.integer("expertInnerSize"),
          .patches = input.integer("imageTokens") * merge * merge,
          .vision_hidden_size = vision.integer("hiddenSize"),
          .vision_heads = vision.integer("heads"),
          .vision_inner_size = vision.integer("innerSize")};
}

}  // namespace gelato::binding
