#include <ATen/core/dispatch/Dispatcher.h>

#include <optional>
#include <string>

#include "ops/cpu/cpu_ops.h"

namespace gelato::ops::cpu {
namespace {

// oneDNN chooses a layout for a number of rows. This is a prefill's.
constexpr int64_t kUsualRows = 1024;

// These operators have no C++ header.
c10::IValue call_onednn(const std::string& name, torch::jit::Stack arguments) {
  c10::Dispatcher::singleton().findSchemaOrThrow(("mkldnn::" + name).c_str(), "").callBoxed(arguments);
  return arguments.front();
}

}  // namespace

bool onednn_has_bfloat16() {
  return c10::Dispatcher::singleton().findSchema({"mkldnn::_is_mkldnn_bf16_supported", ""}) &&
         call_onednn("_is_mkldnn_bf16_supported", {}).toBool();
}

void use_onednn_linear(Ops& ops) {
  ops.pack_linear = [](const at::Tensor& weight) {
    return Matrix{.values = call_onednn("_reorder_linear_weight", {weight.contiguous(), kUsualRows}).toTensor(),
                  .outputs = weight.size(0),
                  .inputs = weight.size(1)};
  };
  ops.linear = [](const at::Tensor& input, const Matrix& weight, const at::Tensor& bias, Activation activation) {
    return call_onednn("_linear_pointwise",
                       {input, weight.values, bias.defined() ? c10::IValue(bias) : c10::IValue(),
                        activation == Activation::kNone ? "none" : "gelu", c10::List<std::optional<at::Scalar>>(),
                        activation == Activation::kGeluTanh ? "tanh" : "none"})
        .toTensor();
  };
}

}  // namespace gelato::ops::cpu
