#pragma once

#include <napi.h>

#include <optional>
#include <utility>
#include <vector>

#include "engine/rank.h"
#include "ops/gpus.h"

namespace gelato::binding {

// The results of the engine addon, as src/engine/addons.ts declares them.
struct JsWriter {
  Napi::Env env;

  template <typename Plain>
    requires std::is_arithmetic_v<Plain> || std::is_same_v<Plain, std::string>
  [[nodiscard]] Napi::Value js(const Plain& value) const {
    return Napi::Value::From(env, value);
  }

  template <typename Item>
  [[nodiscard]] Napi::Value js(const std::optional<Item>& item) const {
    return item ? js(*item) : env.Undefined();
  }

  template <typename Item>
  [[nodiscard]] Napi::Value js(const std::vector<Item>& items) const {
    Napi::Array array = Napi::Array::New(env, items.size());
    for (uint32_t i = 0; i < items.size(); ++i) array[i] = js(items[i]);
    return array;
  }

  // Leaves out the fields that are undefined.
  [[nodiscard]] Napi::Value object(std::initializer_list<std::pair<const char*, Napi::Value>> fields) const {
    Napi::Object result = Napi::Object::New(env);
    for (const auto& [name, value] : fields) {
      if (!value.IsUndefined()) result[name] = value;
    }
    return result;
  }

  [[nodiscard]] Napi::Value js(const ops::Gpu& gpu) const {
    return object({{"name", js(gpu.name)},
                   {"hasBfloat16", js(gpu.has_bfloat16)},
                   {"totalBytes", js(gpu.total_bytes)},
                   {"freeBytes", js(gpu.free_bytes)},
                   {"fault", js(gpu.fault)}});
  }

  [[nodiscard]] Napi::Value js(const ops::OpChoice& choice) const {
    return object({{"op", js(choice.op)}, {"chosen", js(choice.chosen)}, {"rejected", js(choice.rejected)}});
  }

  [[nodiscard]] Napi::Value js(const ops::kernel_log::Entry& entry) const {
    const Napi::Value failure = entry.failure.empty() ? env.Undefined() : js(entry.failure);
    return object({{"op", js(entry.op)}, {"kernel", js(entry.kernel)}, {"failure", failure}});
  }

  [[nodiscard]] Napi::Value js(const ops::CandidateName& name) const {
    return object({{"op", js(name.op)}, {"candidate", js(name.candidate)}});
  }

  [[nodiscard]] Napi::Value js(const ops::WorkTime& time) const {
    return object({{"name", js(time.name)},
                   {"ms", js(time.ms)},
                   {"flops", js(time.flops)},
                   {"bytes", js(time.bytes)},
                   {"kernels", js(time.kernels)}});
  }

  [[nodiscard]] Napi::Value js(const Measurements& measured) const {
    return object({{"matmulRate", js(measured.matmul_rate)},
                   {"memoryRate", js(measured.memory_rate)},
                   {"peakGpuBytes", js(measured.peak_gpu_bytes)}});
  }

  [[nodiscard]] Napi::Value js(const Checksum& sum) const {
    return object({{"crc", js(sum.crc)}, {"zeros", js(sum.zeros)}});
  }

  [[nodiscard]] Napi::Value js(const LoadReport& report) const {
    return object({{"weightBytes", js(report.weight_bytes)}, {"freeGpuBytes", js(report.free_gpu_bytes)}});
  }

  [[nodiscard]] Napi::Value js(const Answer& answer) const {
    return object({{"id", js(answer.id)},
                   {"tokens", js(answer.tokens)},
                   {"logprobs", js(answer.logprobs)},
                   {"tokenMs", js(answer.token_ms)}});
  }

  [[nodiscard]] Napi::Value js(const StepResult& result) const {
    return object({{"begun", js(result.collected.begun)},
                   {"answers", js(result.collected.complete)},
                   {"missed", js(result.collected.missed)},
                   {"prefixKeys", js(result.prefix_keys)},
                   {"visionMs", js(result.vision_ms)},
                   {"decoderMs", js(result.decoder_ms)},
                   {"tokens", js(result.tokens)},
                   {"backlog", js(result.backlog)},
                   {"kernels", js(result.kernels)}});
  }
};

}  // namespace gelato::binding
