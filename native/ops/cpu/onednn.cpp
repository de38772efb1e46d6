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
  const auto plain = [](const Matrix& matrix) { return matrix.values.view({matrix.outputs, matrix.inputs}); };
  ops.pack_linear.size = std::multiplies();
  ops.pack_linear.fill = [=](const Matrix& matrix, int64_t first_output, int64_t first_input, const at::Tensor& part) {
    plain(matrix).narrow(0, first_output, part.size(0)).narrow(1, first_input, part.size(1)).copy_(part);
  };
  ops.pack_linear.convert = [=](const Matrix& matrix) {
    return call_onednn("_reorder_linear_weight", {plain(matrix), kUsualRows}).toTensor();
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
