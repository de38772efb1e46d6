#pragma once

#include <napi.h>

#include <condition_variable>
#include <functional>
#include <mutex>
#include <queue>
#include <thread>

namespace gelato::binding {

// Runs tasks in order on one thread of its own. libuv's pool would not do: libtorch keeps its thread team and
// current GPU per thread.
class WorkThread {
 public:
  using ToJs = std::function<Napi::Value(Napi::Env)>;

  WorkThread();

  // `task` runs on the thread. What it returns runs on JavaScript's, and settles the promise. `arguments` stays
  // alive until then.
  Napi::Promise run(const Napi::Value& arguments, std::function<ToJs()> task);

 private:
  std::mutex mutex_;
  std::condition_variable_any queued_;
  std::queue<std::function<void()>> tasks_;
  std::jthread thread_;
};

}  // namespace gelato::binding
