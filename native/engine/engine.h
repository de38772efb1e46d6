#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "engine/decode_graphs.h"
#include "models/architecture.h"
#include "models/decoder.h"
#include "ops/kernel_log.h"
#include "scheduler/scheduler.h"

namespace gelato {

// A screenshot, which is encoded once for all its prefixes.
struct EngineRequest {
  std::vector<Request> prefixes;  // never empty; they differ only in their heads and questions
  int64_t owner = 0;              // the rank that encodes it
  // The rest is on that rank only. It gets the pixels, or else the features that an earlier load made of them.
  std::span<const uint8_t> rgb;
  std::span<const uint8_t> features;
  std::span<uint8_t> features_copy;  // unless empty, it is filled with the features

  [[nodiscard]] bool cached() const { return prefixes.at(0).cached; }  // then they all are
};

// The pixels or the features of a screenshot that a later step will bring.
struct Upcoming {
  int64_t id = 0;
  std::span<const uint8_t> bytes;
};

struct StepResult {
  Collected collected;
  std::vector<double> vision_ms;  // for each screenshot given; zero unless this rank encoded it
  double decoder_ms = 0;
  int64_t tokens = 0;  // that it ran
  int64_t backlog = 0;
  std::vector<int64_t> prefix_keys;
  std::vector<ops::kernel_log::Entry> kernels;  // those that no earlier step has reported
};

// One rank's part of a model, with its cache and its queue. All ranks of a group must get the same calls.
class Engine {
 public:
  Engine(const Runtime& runtime, const ModelConfig& config, Checkpoint& checkpoint);

  // Allocates the cache, and forgets any work in hand.
  void start(const SchedulerOptions& options);
  // Forgets the `aborted` questions, encodes and queues `screenshots`, then runs one batch. Meanwhile it may upload
  // `upcoming`.
  StepResult step(std::span<const int64_t> aborted, std::span<const EngineRequest> screenshots,
                  std::span<const Upcoming> upcoming);

 private:
  struct Features {
    at::Tensor levels;
    int64_t readers = 0;  // prefixes whose last image token has not run
  };

  void encode(const EngineRequest& screenshot);
  [[nodiscard]] std::vector<int64_t> features_shape(const Request& request) const;
  void stage(std::span<const Upcoming> upcoming);
  void share_features(const EngineRequest& screenshot);
  void release_features(int64_t request);
  at::Tensor forward(const StepPlan& plan);

  const Runtime* runtime_;
  VisionConfig vision_config_;
  std::unique_ptr<VisionTower> tower_;
  Decoder decoder_;
  Cache cache_;
  std::optional<DecodeGraphs> graphs_;
  std::unique_ptr<Scheduler> scheduler_;
  std::map<int64_t, at::Tensor> staged_;  // on the device, by request
  std::map<int64_t, Features> features_;  // by request
};

}  // namespace gelato
