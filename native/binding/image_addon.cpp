// The addon that needs no libtorch. Its types are in src/engine/addons.ts.
#include <napi.h>

#include <chrono>
#include <map>
#include <string>

#include "binding/dry_scheduler.h"
#include "binding/fields.h"
#include "image/image.h"

namespace gelato::binding {
namespace {

image::Size size_from(const Fields& size) {
  return {.width = static_cast<int>(size.integer("width")), .height = static_cast<int>(size.integer("height"))};
}

image::Mode mode_named(const std::string& name) {
  using enum image::Mode;
  static const std::map<std::string, image::Mode> kModes = {{"rgb", kRgb},   {"indexed", kIndexed},
                                                            {"rgba", kRgba}, {"grey-alpha", kGreyAlpha},
                                                            {"cmyk", kCmyk}, {"grey16", kGrey16}};
  return kModes.at(name);
}

class FitWorker : public Napi::AsyncWorker {
 public:
  explicit FitWorker(const Napi::CallbackInfo& info)
      : AsyncWorker(info.Env()),
        done_(info.Env()),
        keep_alive_(Napi::Persistent(info[0].As<Napi::Object>())),
        pixels_(Fields(info[0]).bytes("pixels")),
        rgb_(Fields(info[0]).bytes("rgb")),
        mode_(mode_named(Fields(info[0]).text("mode"))),
        from_(size_from(Fields(info[0]).object("from"))),
        enlarged_(size_from(Fields(info[0]).object("enlarged"))),
        to_(size_from(Fields(info[0]).object("to"))) {}

  [[nodiscard]] Napi::Promise promise() const { return done_.Promise(); }

 protected:
  void Execute() override {
    const auto started = std::chrono::steady_clock::now();
    image::fit(pixels_, mode_, from_, enlarged_, to_, rgb_);
    elapsed_ = std::chrono::steady_clock::now() - started;
  }
  void OnOK() override { done_.Resolve(Napi::Number::New(Env(), elapsed_.count())); }
  void OnError(const Napi::Error& error) override { done_.Reject(error.Value()); }

 private:
  Napi::Promise::Deferred done_;
  Napi::ObjectReference keep_alive_;
  std::span<const uint8_t> pixels_;
  std::span<uint8_t> rgb_;
  image::Mode mode_;
  image::Size from_;
  image::Size enlarged_;
  image::Size to_;
  std::chrono::duration<double, std::milli> elapsed_{};
};

Napi::Value fit(const Napi::CallbackInfo& info) {
  auto* worker = new FitWorker(info);  // deletes itself when done
  worker->Queue();
  return worker->promise();
}

Napi::Object init(Napi::Env env, Napi::Object exports) {
  exports["fit"] = Napi::Function::New(env, fit);
  exports["DryScheduler"] = DryScheduler::define(env);
  return exports;
}

}  // namespace

NODE_API_MODULE(gelato_image, init)

}  // namespace gelato::binding
