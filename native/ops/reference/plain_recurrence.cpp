#include <ATen/ops/cat.h>
#include <ATen/ops/silu.h>
#include <ATen/ops/softplus.h>

#include <cmath>

#include "ops/reference/plain.h"

namespace gelato::ops::plain {

void convolve(const at::Tensor& input, const at::Tensor& weight, const at::Tensor& states,
              const StateSegments& segments, const at::Tensor& output) {
  for (const auto& [first_row, rows, from, to] : segments.list) {
    const at::Tensor window = at::cat({states[from], input.narrow(0, first_row, rows)});
    const at::Tensor sums = window.to(at::kFloat).unfold(0, weight.size(0), 1).mul(weight.t()).sum(-1);
    output.narrow(0, first_row, rows).copy_(at::silu(sums.to(input.scalar_type())));
    states[to].copy_(window.slice(0, rows));
  }
}

// The definition itself, a token at a time.
void delta_rule(const DeltaInput& input, const at::Tensor& states, const StateSegments& segments,
                const at::Tensor& output) {
  const int64_t heads = states.size(1);
  const int64_t key_size = states.size(2);
  const int64_t key_width = input.key_heads * key_size;
  for (const auto& [first_row, rows, from, to] : segments.list) {
    const at::Tensor own = input.heads.narrow(0, first_row, rows).to(at::kFloat);
    const auto normalised = [&](int64_t first) {
      const at::Tensor vectors = own.narrow(1, first, key_width).unflatten(1, {-1, 1, key_size});
      return vectors.mul(vectors.square().sum(-1, true).add_(1e-6).rsqrt_())
          .repeat_interleave(heads / input.key_heads, 1);
    };
    const at::Tensor queries = normalised(0).div_(std::sqrt(key_size));
    const at::Tensor keys = normalised(key_width);
    const at::Tensor values = own.slice(1, 2 * key_width).unflatten(1, {heads, 1, -1});
    const std::vector<at::Tensor> gates = input.gates.narrow(0, first_row, rows).chunk(2, 1);
    const at::Tensor betas = gates[0].sigmoid().to(at::kFloat).view({-1, heads, 1, 1});
    const at::Tensor decays =
        at::softplus(gates[1].add(input.dt_bias)).mul_(input.a_log.exp()).neg_().exp_().view({-1, heads, 1, 1});

    const at::Tensor state = states[from].clone();
    for (int64_t row = 0; row < rows; ++row) {
      state.mul_(decays[row]);
      state.addcmul_(keys[row].mT(), values[row].sub(keys[row].bmm(state)).mul_(betas[row]));
      output[first_row + row].copy_(queries[row].bmm(state).squeeze(1));
    }
    states[to].copy_(state);
  }
}

void gated_rms_norm(const at::Tensor& values, const at::Tensor& gates, const NormWeight& norm) {
  values.copy_(add_rms_norm(values, {}, norm).mul(at::silu(gates.to(at::kFloat))));
}

}  // namespace gelato::ops::plain
