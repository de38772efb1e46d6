#pragma once

#include <napi.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace gelato::binding {

// Reads a JavaScript object that TypeScript has validated. A field of the wrong type throws.
class Fields {
 public:
  explicit Fields(const Napi::Value& value) : object_(value.As<Napi::Object>()) {}

  [[nodiscard]] bool has(const char* name) const { return !object_.Get(name).IsUndefined(); }
  [[nodiscard]] bool flag(const char* name) const { return object_.Get(name).As<Napi::Boolean>(); }
  [[nodiscard]] double number(const char* name) const { return object_.Get(name).As<Napi::Number>(); }
  [[nodiscard]] int64_t integer(const char* name) const { return object_.Get(name).As<Napi::Number>(); }
  [[nodiscard]] std::string text(const char* name) const { return object_.Get(name).As<Napi::String>(); }
  [[nodiscard]] Fields object(const char* name) const { return Fields(object_.Get(name)); }

  [[nodiscard]] std::span<uint8_t> bytes(const char* name) const {
    auto array = object_.Get(name).As<Napi::Uint8Array>();
    return {array.Data(), array.ElementLength()};
  }

  template <typename Number = int64_t>
  [[nodiscard]] std::vector<Number> numbers(const char* name) const {
    return list(name,
                [](const Napi::Value& item) { return static_cast<Number>(item.As<Napi::Number>().DoubleValue()); });
  }

  template <typename Convert>
  [[nodiscard]] auto objects(const char* name, Convert convert) const {
    return list(name, [&](const Napi::Value& item) { return convert(Fields(item)); });
  }

  template <typename Convert>
  [[nodiscard]] auto optional(const char* name, Convert convert) const {
    return has(name) ? std::optional(convert(object(name))) : std::nullopt;
  }

 private:
  template <typename Convert>
  auto list(const char* name, Convert convert) const -> std::vector<decltype(convert(Napi::Value()))> {
    const auto array = object_.Get(name).As<Napi::Array>();
    std::vector<decltype(convert(Napi::Value()))> items;
    items.reserve(array.Length());
    for (uint32_t i = 0; i < array.Length(); ++i) items.push_back(convert(array.Get(i)));
    return items;
  }

  Napi::Object object_;
};

}  // namespace gelato::binding
