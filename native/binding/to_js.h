#pragma once

#include <napi.h>

#include <vector>

#include "engine/rank.h"
#include "ops/gpus.h"

// The results of the engine addon, as src/engine/addons.ts declares them.
namespace gelato::binding {

Napi::Value to_js(Napi::Env env, const ops::Gpu& gpu);
Napi::Value to_js(Napi::Env env, const ops::OpChoice& choice);
Napi::Value to_js(Napi::Env env, const ops::kernel_log::Entry& entry);
Napi::Value to_js(Napi::Env env, const ops::CandidateName& name);
Napi::Value to_js(Napi::Env env, const ops::WorkTime& time);
Napi::Value to_js(Napi::Env env, const Measurements& measurements);
Napi::Value to_js(Napi::Env env, const LoadReport& report);
Napi::Value to_js(Napi::Env env, const Answer& answer);
Napi::Value to_js(Napi::Env env, const StepResult& result);

template <typename Plain>
  requires std::is_arithmetic_v<Plain> || std::is_same_v<Plain, std::string>
Napi::Value to_js(Napi::Env env, const Plain& value) {
  return Napi::Value::From(env, value);
}

template <typename Item>
Napi::Value to_js(Napi::Env env, const std::optional<Item>& item) {
  return item ? to_js(env, *item) : env.Undefined();
}

template <typename Item>
Napi::Value to_js(Napi::Env env, const std::vector<Item>& items) {
  Napi::Array array = Napi::Array::New(env, items.size());
  for (uint32_t i = 0; i < items.size(); ++i) array[i] = to_js(env, items[i]);
  return array;
}

}  // namespace gelato::binding
