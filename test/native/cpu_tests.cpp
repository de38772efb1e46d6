#include "cpu_tests.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/ops/rand.h>
#include <ATen/ops/randn.h>

#include <chrono>
#include <limits>
#include <thread>

#include "isa_models.h"
#include "ops/cpu/cpu_ops.h"
#include "ops/reference/plain.h"

namespace gelato::testing {
namespace {

using ops::trials::Outputs;

// NaN must reach the logits, and only from its own row. The self-check refuses NaN, so it is made a number.
at::Tensor with_nan_as_number(const at::Tensor& output) { return output.nan_to_num(-7); }

Outputs large_linear(const ops::Ops& table, const at::TensorOptions& options) {
  at::Generator seeded = at::detail::createCPUGenerator(2);
  const at::Tensor input = at::randn({205, 531}, seeded).to(options);
  input[3][5].fill_(std::numeric_limits<float>::quiet_NaN());
  const at::Tensor stored = at::randn({531, 1043}, seeded).div(10).to(at::kBFloat16).t();
  const ops::Matrix weight =
      table.pack_linear ? table.pack_linear(stored) : ops::Matrix::unpacked(stored.to(options).contiguous());
  const at::Tensor bias = at::randn({1043}, seeded).to(options);
  Outputs outputs{with_nan_as_number(table.linear(input, weight, bias, ops::Activation::kGeluTanh))};
  for (int64_t rows = 1; rows <= 13; ++rows) {
    outputs.push_back(table.linear(input.narrow(0, 4, rows), weight, {}, ops::Activation::kNone));
  }
  return outputs;
}

Outputs long_attention(const ops::Ops& table, const at::TensorOptions& options) {
  at::Generator seeded = at::detail::createCPUGenerator(3);
  const ops::Segments segments({{270, 5, 411}, {2, 420, 200}, {1, 0, 600}}, at::kCPU);
  Outputs outputs;
  for (const auto& [heads, size] : {std::pair{4, 72}, std::pair{1, 18}, std::pair{2, 128}, std::pair{1, 256}}) {
    const at::Tensor cache = at::randn({2, 640, 1, size}, seeded).to(options);
    cache.slice(1, 620).fill_(std::numeric_limits<float>::quiet_NaN());  // slots that were never written
    const at::Tensor queries = at::randn({segments.total_queries, heads, size}, seeded).mul(2).to(options);
    for (const bool causal : {true, false}) {
      const ops::Attended attended = table.attend(queries, cache[0], cache[1], segments, causal);
      outputs.insert(outputs.end(), {attended.values, attended.log_sum_exp});
    }
  }
  return outputs;
}

void check_each(const std::string& set, std::vector<ops::TunableOp> tunables, const at::TensorOptions& options,
                ops::CheckedOps& all) {
  for (ops::TunableOp& tunable : tunables) tunable.op = set + ": " + tunable.op;
  std::ranges::move(ops::self_check(tunables, options).choices, std::back_inserter(all.choices));
}

}  // namespace

ops::CheckedOps check_cpu_kernels(const at::TensorOptions& options) {
  at::set_num_threads(3);
  std::vector<const ops::cpu::Kernels*> sets = ops::cpu::supported_kernels(options.dtype().toScalarType());
  std::ranges::copy(modelled_kernels(options.dtype() == at::kBFloat16), std::back_inserter(sets));
  if (sets.front() != &ops::cpu::kPortable) sets.push_back(&ops::cpu::kPortable);
  ops::CheckedOps all;
  for (const ops::cpu::Kernels* set : sets) {
    std::vector<ops::TunableOp> tunables = ops::cpu::kernel_tunables({set});
    const auto again = [&](const char* op, const char* name, ops::trials::Trial trial) {
      tunables.push_back({name, trial, std::ranges::find(tunables, op, &ops::TunableOp::op)->candidates});
    };
    again("linear", "large linear", large_linear);
    again("attend", "long attention", long_attention);
    check_each(set->name, tunables, options, all);
  }
  if (options.dtype() == at::kFloat ? at::hasMKLDNN() : ops::cpu::onednn_has_bfloat16()) {
    const auto in_own_type = [&](ops::Ops& table) {
      ops::cpu::use_onednn_linear(table);
      table.pack_linear.convert = [options, convert = table.pack_linear.convert](ops::Matrix filled) {
        filled.values = filled.values.to(options);
        return convert(filled);
      };
    };
    check_each("oneDNN", {{"linear", ops::trials::linear, {{"oneDNN", in_own_type}}}}, options, all);
  }
  return all;
}

ops::CheckedOps check_timed(const at::TensorOptions& options) {
  const auto slow = [](const at::Tensor& gate_up) {
    if (gate_up.size(1) == 2) std::this_thread::sleep_for(std::chrono::milliseconds(200));
    return ops::plain::swiglu(gate_up);
  };
  const auto wrong = [](const at::Tensor& gate_up) { return gate_up.chunk(2, 1)[0]; };
  ops::TunableOp tunable{.op = "alone",
                         .trial = ops::trials::swiglu,
                         .candidates = {ops::candidate("slow", &ops::Ops::swiglu, slow),
                                        ops::candidate("quick", &ops::Ops::swiglu, ops::plain::swiglu),
                                        ops::candidate("wrong", &ops::Ops::swiglu, wrong)},
                         .workload = [](const ops::Ops& table, const at::TensorOptions& type) -> ops::Ops::Work {
                           return [table, type] { return table.swiglu(at::rand({1, 2}, type)); };
                         }};
  ops::CheckedOps checked = ops::self_check({tunable}, options);
  tunable.op = "outvoted";
  const auto with_others = [](const at::Tensor& times) { times[1].add_(1e6); };
  checked.choices.push_back(ops::self_check({tunable}, options, with_others).choices.front());
  return checked;
}

}  // namespace gelato::testing
