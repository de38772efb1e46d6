// What test/engine/kernels.slow.test.ts needs from C++: the self-check on candidates of its choosing, and NVRTC.
#include <napi.h>

#include <chrono>
#include <limits>
#include <stdexcept>
#include <thread>

#include "cpu_tests.h"
#include "emulator.h"
#include "ops/cpu/cpu_ops.h"
#include "ops/device.h"
#include "ops/fused/fused.h"
#include "ops/fused/gpu_attention.h"
#include "ops/kernel_log.h"
#include "ops/reference/plain.h"
#include "ops/selection/selection.h"

#ifdef GELATO_CUDA
#include "ops/cuda/cuda_ops.h"
#endif

namespace gelato::testing {
namespace {

using ops::Ops;

at::TensorOptions options_from(const Napi::Value& dtype) {
  return at::dtype(dtype.As<Napi::String>().Utf8Value() == "float32" ? at::kFloat : at::kBFloat16);
}

// Each op's name, with its rejections and then the candidate that was chosen.
Napi::Object outcomes(Napi::Env env, const ops::CheckedOps& checked) {
  Napi::Object result = Napi::Object::New(env);
  for (const ops::OpChoice& choice : checked.choices) {
    Napi::Array steps = Napi::Array::New(env);
    for (const std::string& rejection : choice.rejected) steps[steps.Length()] = rejection;
    steps[steps.Length()] = choice.chosen;
    result[choice.op] = steps;
  }
  return result;
}

Napi::Value check_emulated(const Napi::CallbackInfo& info) {
  const at::TensorOptions options = options_from(info[0]);
  const ops::SharedLauncher emulator = make_emulator();
  const auto matmul = options.dtype() == at::kFloat ? ops::fused::libtorch_grouped_matmul(emulator)
                                                    : ops::fused::own_grouped_matmul(emulator);
  std::vector<ops::TunableOp> tunables = ops::gpu_row_tunables(emulator);
  tunables.push_back(ops::delta_tunable(emulator, /*tensor_cores=*/true));
  tunables.push_back(ops::attention_tunables(emulator, ops::stand_in_attention()).front());
  tunables.push_back({"mix_experts",
                      ops::trials::mix_experts,
                      {ops::candidate("grouped", &Ops::mix_experts, ops::fused::mix_experts(emulator, matmul))}});
  return outcomes(info.Env(), ops::self_check(tunables, options));
}

// Mistakes that real kernels have made.
std::vector<ops::TunableOp> wrong_tunables() {
  const auto one_nan = [](const at::Tensor& gate_up) {
    const at::Tensor output = ops::plain::swiglu(gate_up);
    output[-1][-1].fill_(std::numeric_limits<float>::quiet_NaN());
    return output;
  };
  const auto throws = [](const at::Tensor& /*gate_up*/) -> at::Tensor { throw std::runtime_error("no kernel image"); };
  const auto unmasked = [](const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                           const ops::Segments& segments,
                           bool /*causal*/) { return ops::plain::attend(queries, keys, values, segments, false); };
  const auto unturned = [](const at::Tensor& heads, ops::HeadTransform transform, const at::Tensor& target) {
    if (heads.size(2) == 72) transform.rotation = {};
    ops::plain::place_heads(heads, transform, target);
  };
  const auto unsharded = [](const at::Tensor& tokens, const ops::Routing& routing, ops::Experts experts) {
    experts.first = 0;
    return ops::plain::mix_experts(tokens, routing, experts);
  };
  const auto unscaled = [](const at::Tensor& logits, int64_t choices) {
    const auto [weights, chosen] = logits.softmax(-1).topk(choices);
    return ops::Routing{.experts = chosen, .weights = weights};
  };
  const auto uncentred = [](const at::Tensor& hidden, const at::Tensor& delta, const at::Tensor& weight,
                            const at::Tensor& bias, double epsilon) {
    return ops::plain::add_rms_norm(hidden, delta, {.weight = weight, .epsilon = epsilon}).add_(bias);
  };
  const auto one_convention = [](const at::Tensor& hidden, const at::Tensor& delta, ops::NormWeight norm) {
    norm.zero_centered = false;
    return ops::plain::add_rms_norm(hidden, delta, norm);
  };
  const auto uncopied = [](const ops::DeltaInput& input, const at::Tensor& states, ops::StateSegments segments,
                           const at::Tensor& output) {
    for (ops::StateSegment& segment : segments.list) segment.from = segment.to;
    ops::plain::delta_rule(input, states, segments, output);
  };
  return {
      {"add_rms_norm",
       ops::trials::add_rms_norm,
       {ops::candidate("one convention", &Ops::add_rms_norm, one_convention)}},
      {"delta_rule", ops::trials::delta_rule, {ops::candidate("uncopied", &Ops::delta_rule, uncopied)}},
      {"route", ops::trials::route, {ops::candidate("unscaled", &Ops::route, unscaled)}},
      {"add_layer_norm", ops::trials::add_layer_norm, {ops::candidate("uncentred", &Ops::add_layer_norm, uncentred)}},
      {"swiglu",
       ops::trials::swiglu,
       {ops::candidate("one NaN", &Ops::swiglu, one_nan), ops::candidate("throws", &Ops::swiglu, throws)}},
      {"attend",
       ops::trials::attend,
       {ops::candidate("unmasked", &Ops::attend, unmasked), ops::candidate("right", &Ops::attend, ops::plain::attend)}},
      {"place_heads", ops::trials::place_heads, {ops::candidate("unturned at 72", &Ops::place_heads, unturned)}},
      {"mix_experts", ops::trials::mix_experts, {ops::candidate("unsharded", &Ops::mix_experts, unsharded)}}};
}

// Also says, as `replaced`, whether the table that comes out gives exactly the reference ops' results.
Napi::Value check_wrong(const Napi::CallbackInfo& info) {
  const at::TensorOptions options = options_from(info[0]);
  const ops::CheckedOps checked = ops::self_check(wrong_tunables(), options);
  bool replaced = true;
  for (const ops::TunableOp& tunable : wrong_tunables()) {
    replaced &= std::ranges::equal(tunable.trial(checked.ops, options), tunable.trial(ops::plain::all(), options),
                                   &at::Tensor::equal);
  }
  Napi::Object result = outcomes(info.Env(), checked);
  result["replaced"] = replaced;
  return result;
}

// Runs the attention trials with a stand-in for cuDNN that "throws", is "wrong" or is "slow". Also gives the kernel
// log.
Napi::Value check_dense_fault(const Napi::CallbackInfo& info) {
  ops::AttentionKernels kernels = ops::stand_in_attention();
  if (!kernels.dense) throw std::logic_error("there is no stand-in for cuDNN");
  ops::DenseKernel& dense = *kernels.dense;
  dense.timed = true;
  dense.attend = [fault = info[0].As<Napi::String>().Utf8Value(), right = dense.attend](
                     const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values, bool causal) {
    if (fault == "throws") throw std::runtime_error("no execution plan");
    if (fault == "slow") std::this_thread::sleep_for(std::chrono::milliseconds(200));
    return right(queries, keys, fault == "wrong" ? keys : values, causal);
  };
  const auto tunables = ops::attention_tunables(ops::cpu::make_launcher(), kernels);
  Napi::Object result = outcomes(info.Env(), ops::self_check(tunables, at::dtype(at::kFloat)));
  Napi::Array log = Napi::Array::New(info.Env());
  for (const auto& [op, kernel, failure] : ops::kernel_log::take_new()) {
    log[log.Length()] = c10::str(op, ": ", kernel, failure.empty() ? " ran" : " failed ", failure);
  }
  result["log"] = log;
  return result;
}

Napi::Object init(Napi::Env env, Napi::Object exports) {
  exports["checkEmulated"] = Napi::Function::New(env, check_emulated);
  exports["checkWrong"] = Napi::Function::New(env, check_wrong);
  exports["checkDenseFault"] = Napi::Function::New(env, check_dense_fault);
  exports["checkCpu"] = Napi::Function::New(env, [](const Napi::CallbackInfo& info) {
    return outcomes(info.Env(), check_cpu_kernels(options_from(info[0])));
  });
  exports["checkTimed"] = Napi::Function::New(
      env, [](const Napi::CallbackInfo& info) { return outcomes(info.Env(), check_timed(options_from(info[0]))); });
  exports["isOutOfMemory"] = Napi::Function::New(env, [](const Napi::CallbackInfo& info) {
    return Napi::Boolean::New(info.Env(),
                              ops::is_out_of_memory(std::runtime_error(info[0].As<Napi::String>().Utf8Value())));
  });
#ifdef GELATO_CUDA
  exports["compile"] = Napi::Function::New(env, [](const Napi::CallbackInfo& info) {
    const std::string code = ops::cuda::compile_kernels(info[0].As<Napi::Number>());
    return Napi::Buffer<char>::Copy(info.Env(), code.data(), code.size()).ToString();
  });
#endif
  return exports;
}

}  // namespace

NODE_API_MODULE(kernel_tests, init)

}  // namespace gelato::testing
