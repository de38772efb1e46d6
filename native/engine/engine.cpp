#include "engine/engine.h"

#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>

#include <algorithm>
#include <utility>

#include "engine/sampler.h"
#include "engine/upload_batch.h"
#include "ops/device.h"
#include "ops/timing_event.h"

namespace gelato {
namespace {

template <typename Value>
std::vector<Value> download(const at::Tensor& tensor) {
  if (!tensor.defined()) return {};
  const at::Tensor host = tensor.cpu().contiguous();
  return {host.const_data_ptr<Value>(), host.const_data_ptr<Value>() + host.numel()};
}

void copy_out(const at::Tensor& tensor, std::span<uint8_t> bytes) {
  TORCH_CHECK(bytes.size() == tensor.nbytes(), "the features take ", tensor.nbytes(), " bytes, not ", bytes.size());
  at::from_blob(bytes.data(), tensor.sizes(), tensor.scalar_type()).copy_(tensor);
}

}  // namespace

Engine::Engine(const Runtime& runtime, const ModelConfig& config, Checkpoint& checkpoint)
    : runtime_(&runtime),
      vision_config_(config.vision),
      tower_(architecture_of(config.family).make_tower(Scope(runtime, checkpoint) / "visual", config)),
      decoder_(Scope(runtime, checkpoint), config) {}

void Engine::start(const SchedulerOptions& options) {
  ops::kernel_log::restart();
  staged_.clear();
  features_.clear();
  graphs_.reset();
  cache_.clear();
  const int64_t spare_slot = options.cache_tokens;
  cache_ = decoder_.make_cache(spare_slot + 1, kReservedStates + options.state_slots);
  const bool recordable = runtime_->ops.record && (options.state_slots == 0 || runtime_->ops.records_states);
  // Collectives stay out of graphs: a capture that failed on one rank would leave the others waiting.
  if (recordable && runtime_->group->size() == 1) {
    graphs_.emplace(*runtime_, [this](const Batch& batch) { return decoder_.forward(batch, cache_); }, spare_slot);
  }
  scheduler_ = std::make_unique<Scheduler>(options);
}

StepResult Engine::step(std::span<const int64_t> aborted, std::span<const EngineRequest> screenshots,
                        std::span<const Upcoming> upcoming) {
  TORCH_CHECK(scheduler_, "the engine has not been started");
  const at::Device device = runtime_->options.device();
  for (const int64_t request : scheduler_->abort(aborted)) release_features(request);
  std::vector<ops::TimingEvent> encoded;
  encoded.emplace_back(device);
  std::vector<std::pair<at::Tensor, std::span<uint8_t>>> copies;
  for (const EngineRequest& screenshot : screenshots) {
    for (const Request& prefix : screenshot.prefixes) scheduler_->add(prefix);
    if (screenshot.owner == runtime_->group->rank() && !screenshot.cached()) encode(screenshot);
    if (!screenshot.features_copy.empty()) {
      copies.emplace_back(features_.at(screenshot.prefixes.at(0).id).levels, screenshot.features_copy);
    }
    encoded.emplace_back(device);
  }
  // What is no longer upcoming has been given up.
  std::erase_if(staged_,
                [&](const auto& entry) { return std::ranges::count(upcoming, entry.first, &Upcoming::id) == 0; });
  // Only now, so that the ranks encode at the same time.
  for (const EngineRequest& screenshot : screenshots) {
    if (!screenshot.cached()) share_features(screenshot);
  }

  StepResult result;
  const ops::TimingEvent started(device);
  const StepPlan plan = scheduler_->schedule();
  Choice choice;
  if (const at::Tensor logits = forward(plan); logits.defined()) {
    choice = choose(logits, plan);
    runtime_->group->broadcast(choice.tokens, 0);  // ranks must not part over a tie
  }
  const ops::TimingEvent finished(device);
  stage(upcoming);  // the device still has the end of the step to work on
  result.decoder_ms = plan.tokens.empty() ? 0 : finished.ms_since(started);
  result.collected =
      scheduler_->collect(download<int64_t>(choice.tokens), download<float>(choice.logprobs), result.decoder_ms);
  result.tokens = std::ssize(plan.tokens);
  result.backlog = scheduler_->backlog();
  result.prefix_keys = scheduler_->prefix_keys();
  for (const auto& [features, bytes] : copies) copy_out(features, bytes);  // last, since it waits for the device
  result.kernels = ops::kernel_log::take_new();
  for (size_t i = 0; i < screenshots.size(); ++i) {
    result.vision_ms.push_back(screenshots[i].rgb.empty() ? 0 : encoded[i + 1].ms_since(encoded[i]));
  }
  return result;
}

void Engine::encode(const EngineRequest& screenshot) {
  const Request& request = screenshot.prefixes.at(0);
  const auto staged = staged_.extract(request.id);
  if (runtime_->ops.stages_uploads) ops::kernel_log::ran("upload", staged ? "staged" : "direct");
  const std::span<const uint8_t> given = screenshot.features.empty() ? screenshot.rgb : screenshot.features;
  const at::Tensor bytes = staged ? staged.mapped() : ops::upload(given, runtime_->options.device());
  if (!screenshot.features.empty()) {
    features_[request.id].levels = bytes.view(runtime_->options.dtype().toScalarType()).view(features_shape(request));
    return;
  }
  const int64_t cell = vision_config_.patch_size * vision_config_.merge_size;
  features_[request.id].levels = tower_->encode(bytes.view({request.rows * cell, request.columns * cell, 3}));
}

std::vector<int64_t> Engine::features_shape(const Request& request) const {
  return {1 + std::ssize(vision_config_.deepstack_layers), request.image_tokens(), decoder_.width()};
}

void Engine::stage(std::span<const Upcoming> upcoming) {
  if (!runtime_->ops.stages_uploads) return;
  for (const auto& [id, bytes] : upcoming) {
    if (!staged_.contains(id)) staged_.emplace(id, ops::upload(bytes, runtime_->options.device()));
  }
}

void Engine::share_features(const EngineRequest& screenshot) {
  const Request& request = screenshot.prefixes.at(0);
  auto& [features, readers] = features_[request.id];
  readers = std::ssize(screenshot.prefixes);
  if (!features.defined()) features = at::empty(features_shape(request), runtime_->options);
  runtime_->group->broadcast(features, screenshot.owner);
}

void Engine::release_features(int64_t request) {
  if (--features_.at(request).readers == 0) features_.erase(request);
}

at::Tensor Engine::forward(const StepPlan& plan) {
  if (plan.tokens.empty()) return {};
  const at::Device device = runtime_->options.device();
  if (!plan.copy_to.empty()) {
    Decoder::copy_tokens(cache_, ops::upload(plan.copy_from, device), ops::upload(plan.copy_to, device));
  }
  if (graphs_ && DecodeGraphs::can_run(plan)) return graphs_->run(plan);
  Batch batch = upload_batch(plan, device);
  for (const ImageRows& rows : plan.images) {
    const at::Tensor& features = features_.at(rows.request).levels;
    batch.images.push_back(
        {.first_row = rows.first_row, .features = features.narrow(1, rows.first_feature, rows.count)});
    if (rows.first_feature + rows.count == features.size(1)) release_features(rows.request);
  }
  return decoder_.forward(batch, cache_);
}

}  // namespace gelato
