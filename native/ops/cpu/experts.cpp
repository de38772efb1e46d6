#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>

#include <algorithm>
#include <span>

#include "ops/cpu/cpu_ops.h"
#include "ops/cpu/linear.h"
#include "ops/cpu/tasks.h"

namespace gelato::ops::cpu {
namespace {

// Experts run a few at a time, so that what passes between their two matmuls stays in the caches.
constexpr int64_t kWaveRowsPerThread = 256;

struct Assignment {
  const PackedExpert* expert = nullptr;
  std::vector<int64_t> tokens;
  std::vector<float> weights;
};

// For each of this rank's experts that has a token.
std::vector<Assignment> assign(const Routing& routing, const Experts& experts) {
  const at::Tensor chosen = routing.experts.to(at::kLong).contiguous();
  const at::Tensor weights = routing.weights.to(at::kFloat).contiguous();
  const std::span<const int64_t> choices(chosen.const_data_ptr<int64_t>(), chosen.numel());
  const auto* const weight_of = weights.const_data_ptr<float>();
  const int64_t per_token = chosen.size(1);
  std::vector<Assignment> assignments(experts.packed.size());
  for (int64_t choice = 0; choice < std::ssize(choices); ++choice) {
    const int64_t local = choices[choice] - experts.first;
    if (local < 0 || local >= std::ssize(assignments)) continue;
    assignments[local].expert = &experts.packed[local];
    assignments[local].tokens.push_back(choice / per_token);
    assignments[local].weights.push_back(weight_of[choice]);
  }
  std::erase_if(assignments, [](const Assignment& assignment) { return assignment.tokens.empty(); });
  return assignments;
}

// Threads divide the tokens, so each sum is in the order of the experts.
void add_weighted(std::span<const Assignment> wave, const at::Tensor& outputs, const at::Tensor& mixed) {
  const int64_t width = mixed.size(1);
  const auto* const first_output = outputs.const_data_ptr<float>();
  auto* const first_sum = mixed.mutable_data_ptr<float>();
  at::parallel_for(0, mixed.size(0), 8, [&](int64_t begin, int64_t end) {
    const float* output = first_output;
    for (const Assignment& assignment : wave) {
      for (size_t i = 0; i < assignment.tokens.size(); ++i, output += width) {
        if (assignment.tokens[i] < begin || assignment.tokens[i] >= end) continue;
        float* const sum = first_sum + (assignment.tokens[i] * width);
        const float weight = assignment.weights[i];
        for (int64_t column = 0; column < width; ++column) sum[column] += weight * output[column];
      }
    }
  });
}

void run_wave(const Kernels& kernels, std::span<const Assignment> wave, int64_t rows, const at::Tensor& tokens,
              const at::Tensor& mixed) {
  const int64_t width = wave.front().expert->down.inputs;
  const at::Tensor gate_up = at::empty({rows, 2 * width}, tokens.options());
  const at::Tensor inner = at::empty({rows, width}, tokens.options());
  const at::Tensor outputs = at::empty({rows, mixed.size(1)}, mixed.options());
  std::vector<MatmulBlock> up;
  std::vector<MatmulBlock> down;
  int64_t row = 0;
  for (const Assignment& assignment : wave) {
    const int64_t count = std::ssize(assignment.tokens);
    up.push_back({.input = rows_of(tokens),
                  .gather = assignment.tokens.data(),
                  .weight = packed_weight(assignment.expert->gate_up),
                  .output = rows_of(gate_up, row * gate_up.stride(0)),
                  .rows = count});
    down.push_back({.input = rows_of(inner),
                    .weight = packed_weight(assignment.expert->down),
                    .output = rows_of(outputs),
                    .first_row = row,
                    .rows = count});
    row += count;
  }
  multiply(kernels, up);
  swiglu_into(kernels, gate_up, inner);
  multiply(kernels, down);
  add_weighted(wave, outputs, mixed);
}

}  // namespace

void use_experts(const Kernels& kernels, Ops& ops) {
  ops.pack_expert = packer(kernels);
  ops.mix_experts = [&kernels](const at::Tensor& tokens, const Routing& routing, const Experts& experts) {
    const std::vector<Assignment> assignments = assign(routing, experts);
    const at::Tensor dense = tokens.contiguous();
    const at::Tensor mixed = at::zeros(tokens.sizes(), tokens.options().dtype(at::kFloat));
    const int64_t wave_rows = kWaveRowsPerThread * at::get_num_threads();
    for (auto first = assignments.begin(), end = first; first != assignments.end(); first = end) {
      int64_t rows = 0;
      while (end != assignments.end() && rows < wave_rows) rows += std::ssize((end++)->tokens);
      run_wave(kernels, {first, end}, rows, dense, mixed);
    }
    return mixed.to(tokens.scalar_type());
  };
}

}  // namespace gelato::ops::cpu
