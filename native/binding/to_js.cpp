#include "binding/to_js.h"

namespace gelato::binding {

Napi::Value to_js(Napi::Env env, const ops::Gpu& gpu) {
  Napi::Object object = Napi::Object::New(env);
  object["name"] = gpu.name;
  object["hasBfloat16"] = gpu.has_bfloat16;
  object["totalBytes"] = gpu.total_bytes;
  object["freeBytes"] = gpu.free_bytes;
  return object;
}

Napi::Value to_js(Napi::Env env, const ops::OpChoice& choice) {
  Napi::Object object = Napi::Object::New(env);
  object["op"] = choice.op;
  object["chosen"] = choice.chosen;
  object["rejected"] = to_js(env, choice.rejected);
  return object;
}

Napi::Value to_js(Napi::Env env, const Measurements& measurements) {
  Napi::Object object = Napi::Object::New(env);
  object["matrixProductRate"] = measurements.matrix_product_rate;
  object["memoryRate"] = measurements.memory_rate;
  object["peakGpuBytes"] = to_js(env, measurements.peak_gpu_bytes);
  return object;
}

Napi::Value to_js(Napi::Env env, const LoadReport& report) {
  Napi::Object object = Napi::Object::New(env);
  object["weightBytes"] = report.weight_bytes;
  if (report.free_gpu_bytes) object["freeGpuBytes"] = *report.free_gpu_bytes;
  return object;
}

Napi::Value to_js(Napi::Env env, const Answer& answer) {
  Napi::Object object = Napi::Object::New(env);
  object["id"] = answer.id;
  object["tokens"] = to_js(env, answer.tokens);
  object["logprobs"] = to_js(env, answer.logprobs);
  object["tokenMs"] = to_js(env, answer.token_ms);
  return object;
}

Napi::Value to_js(Napi::Env env, const StepResult& result) {
  Napi::Object object = Napi::Object::New(env);
  object["begun"] = to_js(env, result.collected.begun);
  object["answers"] = to_js(env, result.collected.complete);
  object["visionMs"] = to_js(env, result.vision_ms);
  object["decoderMs"] = result.decoder_ms;
  object["backlog"] = result.backlog;
  return object;
}

}  // namespace gelato::binding
