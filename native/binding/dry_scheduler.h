#pragma once

#include <napi.h>

#include <algorithm>
#include <functional>
#include <vector>

#include "binding/requests.h"

namespace gelato::binding {

// The engine's scheduler with no model behind it, for simulations. Every answer runs to its limit.
class DryScheduler : public Napi::ObjectWrap<DryScheduler> {
 public:
  static Napi::Function define(Napi::Env env) {
    return DefineClass(env, "DryScheduler", {InstanceMethod<&DryScheduler::step>("step")});
  }

  explicit DryScheduler(const Napi::CallbackInfo& info)
      : ObjectWrap(info), scheduler_(scheduler_options_from(Fields(info[0]))) {}

 private:
  // A row sees its own range up to itself, and the whole of a shared one.
  static int64_t count_pairs(const AttentionRanges& ranges) {
    int64_t pairs = 0;
    for (const KeyRange& own : ranges.own) pairs += (own.queries * own.keys) - (own.queries * (own.queries - 1) / 2);
    for (const KeyRange& shared : ranges.shared) pairs += shared.queries * shared.keys;
    return pairs;
  }

  Napi::Value step(const Napi::CallbackInfo& info) {
    for (const std::vector<Request>& prefixes : Fields(info[0]).objects("screenshots", prefixes_from)) {
      for (const Request& prefix : prefixes) scheduler_.add(prefix);
    }
    const StepPlan plan = scheduler_.schedule();
    const size_t draws = plan.draws.size();
    const Collected collected = scheduler_.collect(Tokens(draws, -1), std::vector<float>(draws), 0);
    const auto list = [&](const auto& items, auto pick) {
      Napi::Array array = Napi::Array::New(info.Env());
      for (const auto& item : items) array[array.Length()] = std::invoke(pick, item);
      return array;
    };
    Napi::Object result = Napi::Object::New(info.Env());
    result["begun"] = list(collected.begun, std::identity());
    result["answered"] = list(collected.complete, &Answer::id);
    result["backlog"] = scheduler_.backlog();
    result["tokens"] = plan.tokens.size();
    result["pairs"] = count_pairs(plan.attention);
    result["outputs"] = plan.output_rows.size();
    result["outputPairs"] = count_pairs(plan.output_attention);
    result["sharedKeys"] = list(plan.attention.shared, &KeyRange::keys);
    result["imageRows"] = list(plan.images, &ImageRows::count);
    result["resumedPrefixes"] =
        std::ranges::count_if(plan.images, [](const ImageRows& rows) { return rows.first_feature > 0; });
    return result;
  }

  Scheduler scheduler_;
};

}  // namespace gelato::binding
