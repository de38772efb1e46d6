#include "binding/work_thread.h"

#include <c10/core/InferenceMode.h>
#include <c10/util/Exception.h>

#include <memory>
#include <string>
#include <utility>

#include "checkpoint/files.h"
#include "ops/device.h"

namespace gelato::binding {
namespace {

WorkThread::ToJs to_error(const std::exception& thrown) {
  const char* code = ops::is_out_of_memory(thrown) ? "OUT_OF_MEMORY" : "ENGINE_FAILED";
  if (dynamic_cast<const ReadError*>(&thrown) != nullptr) code = "INVALID_CHECKPOINT";
  return [message = ops::message_of(thrown), code](Napi::Env env) {
    Napi::Object error = Napi::Error::New(env, message).Value();
    error["engineCode"] = code;
    return error;
  };
}

}  // namespace

WorkThread::WorkThread()
    : thread_([this](const std::stop_token& stop) {
        const c10::InferenceMode inference;
        std::unique_lock lock(mutex_);
        while (queued_.wait(lock, stop, [this] { return !tasks_.empty(); })) {
          const std::function<void()> task = std::move(tasks_.front());
          tasks_.pop();
          lock.unlock();
          task();
          lock.lock();
        }
      }) {}

Napi::Promise WorkThread::run(const Napi::Value& arguments, std::function<ToJs()> task) {
  const Napi::Promise::Deferred promise(arguments.Env());
  auto keep_alive = std::make_shared<Napi::Reference<Napi::Value>>();
  if (arguments.IsObject()) *keep_alive = Napi::Persistent(arguments);
  const auto reply = Napi::ThreadSafeFunction::New(arguments.Env(), Napi::Function(), "gelato", 0, 1,
                                                   [keep_alive = std::move(keep_alive)](Napi::Env) {});
  const std::scoped_lock lock(mutex_);
  tasks_.emplace([promise, reply, task = std::move(task)] {
    try {
      reply.BlockingCall([promise, result = task()](Napi::Env env, Napi::Function) { promise.Resolve(result(env)); });
    } catch (const std::exception& thrown) {
      reply.BlockingCall(
          [promise, error = to_error(thrown)](Napi::Env env, Napi::Function) { promise.Reject(error(env)); });
    }
    reply.Release();
  });
  queued_.notify_one();
  return promise.Promise();
}

}  // namespace gelato::binding
