// The addon that loads libtorch, only ever in a child process. Its types are in src/engine/addons.ts.
#include <napi.h>
#include <sys/prctl.h>

#include <csignal>
#include <memory>
#include <type_traits>
#include <utility>

#include "binding/from_js.h"
#include "binding/to_js.h"
#include "binding/work_thread.h"

namespace gelato::binding {
namespace {

class EngineAddon : public Napi::Addon<EngineAddon> {
 public:
  EngineAddon(Napi::Env /*env*/, Napi::Object exports) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);  // never outlive the parent, even when stuck or stopped
    DefineAddon(
        exports,
        {InstanceMethod<&EngineAddon::gpus>("gpus"), InstanceMethod<&EngineAddon::open>("open"),
         InstanceMethod<&EngineAddon::begin_load>("beginLoad"),
         InstanceMethod<&EngineAddon::share_buffer>("shareBuffer"),
         InstanceMethod<&EngineAddon::load_round>("loadRound"), InstanceMethod<&EngineAddon::end_load>("endLoad"),
         InstanceMethod<&EngineAddon::start>("start"), InstanceMethod<&EngineAddon::step>("step"),
         InstanceMethod<&EngineAddon::measure>("measure"), InstanceMethod<&EngineAddon::candidates>("candidates"),
         InstanceMethod<&EngineAddon::examine>("examine"), InstanceMethod<&EngineAddon::open_store>("openStore"),
         InstanceMethod<&EngineAddon::set>("set"), InstanceMethod<&EngineAddon::get>("get"),
         InstanceMethod<&EngineAddon::take>("take"), InstanceMethod<&EngineAddon::increment>("increment")});
  }

 private:
  Napi::Value gpus(const Napi::CallbackInfo& info) { return in_background(info, ops::visible_gpus); }

  Napi::Value open(const Napi::CallbackInfo& info) {
    return in_background(info, [this, options = rank_options_from(Fields(info[0]))] {
      rank_ = std::make_unique<Rank>(options);
      return rank_->op_choices();
    });
  }

  Napi::Value begin_load(const Napi::CallbackInfo& info) {
    const Fields model(info[0]);
    return in_background(
        info, [this, config = model_config_from(model), tensors = model.objects("tensors", stored_tensor_from)] {
          rank().begin_load(config, tensors);
        });
  }

  Napi::Value share_buffer(const Napi::CallbackInfo& info) {
    const Fields buffer(info[0]);
    const std::optional<int64_t> id = buffer.has("id") ? std::optional(buffer.integer("id")) : std::nullopt;
    return in_background(info, [this, id, bytes = buffer.integer("bytes")] { return rank().share_buffer(bytes, id); });
  }

  Napi::Value load_round(const Napi::CallbackInfo& info) {
    return in_background(info, [this, round = load_round_from(Fields(info[0]))] { return rank().load_round(round); });
  }

  Napi::Value end_load(const Napi::CallbackInfo& info) {
    return in_background(info, [this] { return rank().end_load(); });
  }

  Napi::Value start(const Napi::CallbackInfo& info) {
    return in_background(info,
                         [this, options = scheduler_options_from(Fields(info[0]))] { rank().engine().start(options); });
  }

  Napi::Value step(const Napi::CallbackInfo& info) {
    const Fields input(info[0]);
    const std::vector<int64_t> aborted = input.has("aborted") ? input.numbers("aborted") : std::vector<int64_t>();
    return in_background(
        info, [this, aborted, screenshots = input.objects("screenshots", screenshot_from),
               upcoming = upcoming_from(input)] { return rank().engine().step(aborted, screenshots, upcoming); });
  }

  Napi::Value candidates(const Napi::CallbackInfo& info) {
    return in_background(info, [this] { return rank().op_benchmark().candidates(); });
  }

  Napi::Value examine(const Napi::CallbackInfo& info) {
    const Fields input(info[0]);
    const ops::CandidateName name{.op = input.text("op"), .candidate = input.text("candidate")};
    return in_background(
        info, [this, name, shape = model_shape_from(input)] { return rank().op_benchmark().examine(name, shape); });
  }

  Napi::Value measure(const Napi::CallbackInfo& info) {
    return in_background(info, [this] { return rank().measure(); });
  }

  Napi::Value open_store(const Napi::CallbackInfo& info) {
    return in_background(info, [this, address = store_address_from(Fields(info[0]))] { store_.emplace(address); });
  }

  Napi::Value set(const Napi::CallbackInfo& info) {
    const Fields entry(info[0]);
    return in_background(info,
                         [this, key = entry.text("key"), value = entry.text("value")] { store().set(key, value); });
  }

  Napi::Value get(const Napi::CallbackInfo& info) {
    return in_background(info, [this, key = Fields(info[0]).text("key")] { return store().get(key); });
  }

  Napi::Value take(const Napi::CallbackInfo& info) {
    return in_background(info, [this, key = Fields(info[0]).text("key")] { return store().take(key); });
  }

  Napi::Value increment(const Napi::CallbackInfo& info) {
    return in_background(info, [this, key = Fields(info[0]).text("key")] { return store().increment(key); });
  }

  template <typename Task>
  Napi::Value in_background(const Napi::CallbackInfo& info, Task task) {
    return thread_.run(info[0], [task = std::move(task)]() -> WorkThread::ToJs {
      if constexpr (std::is_void_v<decltype(task())>) {
        task();
        return [](Napi::Env env) { return env.Undefined(); };
      } else {
        return [result = task()](Napi::Env env) { return JsWriter{env}.js(result); };
      }
    });
  }

  Rank& rank() {
    TORCH_CHECK(rank_, "the rank has not been opened");
    return *rank_;
  }

  SharedStore& store() {
    if (!store_) throw std::logic_error("the store has not been opened");
    return *store_;
  }

  std::unique_ptr<Rank> rank_;
  std::optional<SharedStore> store_;
  WorkThread thread_;
};

}  // namespace

NODE_API_NAMED_ADDON(gelato_engine, EngineAddon)

}  // namespace gelato::binding
