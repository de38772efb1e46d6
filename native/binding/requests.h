#pragma once

#include <vector>

#include "binding/fields.h"
#include "scheduler/scheduler.h"

// The scheduler's input, as src/engine/addons.ts declares it. Both addons take it.
namespace gelato::binding {

inline Sampling sampling_from(const Fields& sampling) {
  return {.temperature = sampling.number("temperature"),
          .top_k = sampling.has("topK") ? sampling.integer("topK") : 0,
          .top_p = sampling.number("topP")};
}

inline Question question_from(const Fields& question) {
  return {.id = question.integer("id"),
          .tokens = question.numbers("tokens"),
          .new_tokens = question.integer("newTokens"),
          .repetition_penalty = question.number("repetitionPenalty"),
          .sampling = question.optional("sampling", sampling_from).value_or(Sampling()),
          .seeds = question.has("sampling") ? question.object("sampling").numbers("seeds") : std::vector<int64_t>{0}};
}

inline SchedulerOptions scheduler_options_from(const Fields& options) {
  return {.cache_tokens = options.integer("cacheTokens"),
          .state_slots = options.integer("stateSlots"),
          .kept_prefixes = options.integer("keptPrefixes"),
          .batch_tokens = options.integer("batchTokens"),
          .whole_prefixes = options.flag("wholePrefixes"),
          .image_token = options.integer("imageToken"),
          .end_tokens = options.numbers("endTokens")};
}

inline std::vector<Request> prefixes_from(const Fields& screenshot) {
  const auto prefix_from = [&](const Fields& prefix) {
    return Request{.id = screenshot.integer("id"),
                   .head = prefix.numbers("head"),
                   .rows = screenshot.integer("rows"),
                   .columns = screenshot.integer("columns"),
                   .questions = prefix.objects("questions", question_from),
                   .key = prefix.has("key") ? prefix.integer("key") : 0,
                   .cached = screenshot.has("cached") && screenshot.flag("cached")};
  };
  return screenshot.objects("prefixes", prefix_from);
}

}  // namespace gelato::binding
