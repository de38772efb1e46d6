#include "binding/to_js.h"

namespace gelato::binding {

Napi::Value to_js(Napi::Env env, const ops::Gpu& gpu) {
  Napi::Object object = Napi::Object::New(env);
  object["name"] = gpu.name;
  object["hasBfloat16"] = gpu.has_bfloat16;
  object["totalBytes"] = gpu.total_bytes;
  object["freeBytes"] = gpu.free_bytes;
  if (gpu.fault) object["fault"] = *gpu.fault;
  return object;
}

Napi::Value to_js(Napi::Env env, const ops::OpChoice& choice) {
  Napi::Object object = Napi::Object::New(env);
  object["op"] = choice.op;
  object["chosen"] = choice.chosen;
  object["rejected"] = to_js(env, choice.rejected);
  return object;
}

Napi::Value to_js(Napi::Env env, const ops::kernel_log::Entry& entry) {
  Napi::Object object = Napi::Object::New(env);
  object["op"] = entry.op;
  object["kernel"] = entry.kernel;
  if (!entry.failure.empty()) object["failure"] = entry.failure;
  return object;
}

Napi::Value to_js(Napi::Env env, const ops::CandidateName& name) {
  Napi::Object object = Napi::Object::New(env);
  object["op"] = name.op;
  object["candidate"] = name.candidate;
  return object;
}

Napi::Value to_js(Napi::Env env, const ops::WorkTime& time) {
  Napi::Object object = Napi::Object::New(env);
  object["name"] = time.name;
  object["ms"] = time.ms;
  object["flops"] = time.flops;
  object["bytes"] = time.bytes;
  object["kernels"] = to_js(env, time.kernels);
  return object;
}

Napi::Value to_js(Napi::Env env, const Measurements& measurements) {
  Napi::Object object = Napi::Object::New(env);
  object["matmulRate"] = measurements.matmul_rate;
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
  object["kernels"] = to_js(env, result.kernels);
  return object;
}

}  // namespace gelato::binding
