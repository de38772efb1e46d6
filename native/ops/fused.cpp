#include "ops/fused.h"

#include <ATen/ops/_grouped_mm.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/empty_like.h>
#include <ATen/ops/searchsorted.h>

#include <algorithm>
#include <initializer_list>

#include "ops/plain.h"

namespace gelato::ops::fused {
namespace {

using kernels::kPack;

void* address(const at::Tensor& tensor) { return tensor.defined() ? tensor.data_ptr() : nullptr; }

// Whether each tensor that is defined has rows that are dense, and start and end on a whole pack.
bool in_packs(std::initializer_list<at::Tensor> tensors) {
  return std::ranges::all_of(tensors, [](const at::Tensor& tensor) {
    if (!tensor.defined()) return true;
    const bool rows_fit = tensor.dim() == 1 || (tensor.select(0, 0).is_contiguous() && tensor.stride(0) % kPack == 0);
    return rows_fit && tensor.size(-1) % kPack == 0 && tensor.storage_offset() % kPack == 0;
  });
}

bool dense(std::initializer_list<at::Tensor> tensors) {
  return in_packs(tensors) && std::ranges::all_of(tensors, [](const at::Tensor& tensor) {
           return !tensor.defined() || tensor.is_contiguous();
         });
}

}  // namespace

decltype(Ops::add_rms_norm) add_rms_norm(const SharedLauncher& launcher) {
  return [launcher](const at::Tensor& hidden, const at::Tensor& delta, const at::Tensor& weight, double epsilon) {
    if (!dense({hidden, delta, weight})) return plain::add_rms_norm(hidden, delta, weight, epsilon);
    const at::Tensor output = at::empty_like(hidden);
    launcher->launch(kernels::AddRmsNorm{.items = hidden.size(0),
                                         .width = hidden.size(1),
                                         .hidden = address(hidden),
                                         .delta = address(delta),
                                         .weight = address(weight),
                                         .output = address(output),
                                         .epsilon = static_cast<float>(epsilon)},
                     hidden.scalar_type());
    return output;
  };
}

decltype(Ops::place_heads) place_heads(const SharedLauncher& launcher) {
  return [launcher](const at::Tensor& heads, const HeadTransform& transform, const at::Tensor& target) {
    const Rotation& rotation = transform.rotation;
    if (heads.size(2) % (int64_t{2} * kPack) != 0 || !in_packs({heads, target}) ||
        !dense({transform.norm_weight, rotation.cos, rotation.sin})) {
      plain::place_heads(heads, transform, target);
      return;
    }
    const at::Tensor slots = transform.slots.defined() ? transform.slots.contiguous() : at::Tensor();
    launcher->launch(kernels::PlaceHeads{.items = heads.size(0) * heads.size(1),
                                         .heads = heads.size(1),
                                         .head_size = heads.size(2),
                                         .source = address(heads),
                                         .source_stride = heads.stride(0),
                                         .target = address(target),
                                         .target_stride = target.stride(0),
                                         .norm_weight = address(transform.norm_weight),
                                         .cos = static_cast<const float*>(address(rotation.cos)),
                                         .sin = static_cast<const float*>(address(rotation.sin)),
                                         .slots = static_cast<const int64_t*>(address(slots)),
                                         .epsilon = static_cast<float>(transform.epsilon)},
                     heads.scalar_type());
  };
}

decltype(Ops::swiglu) swiglu(const SharedLauncher& launcher) {
  return [launcher](const at::Tensor& gate_up) {
    const int64_t width = gate_up.size(1) / 2;
    if (width % kPack != 0 || !dense({gate_up})) return plain::swiglu(gate_up);
    const at::Tensor output = at::empty({gate_up.size(0), width}, gate_up.options());
    launcher->launch(kernels::SwiGlu{.items = gate_up.size(0) * kernels::pieces_in(width),
                                     .width = width,
                                     .gate_up = address(gate_up),
                                     .output = address(output)},
                     gate_up.scalar_type());
    return output;
  };
}

decltype(Ops::merge_attention) merge_attention(const SharedLauncher& launcher) {
  return [launcher](const Attended& into, const Attended& other) {
    if (!dense({into.values, other.values})) {
      plain::merge_attention(into, other);
      return;
    }
    const at::Tensor lead = other.log_sum_exp.sub(into.log_sum_exp).contiguous();
    launcher->launch(kernels::MergeAttention{.items = lead.numel(),
                                             .head_size = into.values.size(2),
                                             .values = address(into.values),
                                             .other_values = address(other.values),
                                             .lead = lead.const_data_ptr<float>()},
                     into.values.scalar_type());
  };
}

decltype(Ops::attend) with_folded_groups(const decltype(Ops::attend)& attend, bool except_decoding) {
  return [attend, except_decoding](const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                                   const Segments& segments, bool causal) {
    const int64_t key_heads = keys.size(1);
    const int64_t group = queries.size(1) / key_heads;
    if (causal || (except_decoding && segments.most_queries == 1))
      return attend(queries, keys, values, segments, causal);
    Segments folded = segments;
    for (Segment& segment : folded.list) segment.queries *= group;
    folded.total_queries *= group;
    folded.most_queries *= group;
    folded.query_starts = segments.query_starts.mul(group);
    const Attended attended =
        attend(queries.unflatten(1, {key_heads, group}).transpose(1, 2).flatten(0, 1), keys, values, folded, false);
    const auto unfold = [&](const at::Tensor& rows) {
      return rows.unflatten(0, {-1, group}).transpose(1, 2).flatten(1, 2);
    };
    return Attended{.values = unfold(attended.values), .log_sum_exp = unfold(attended.log_sum_exp)};
  };
}

GroupedProduct libtorch_grouped_product() {
  return [](const at::Tensor& rows, const at::Tensor& weights, const at::Tensor& ends) {
    return at::_grouped_mm(rows, weights, ends);
  };
}

GroupedProduct own_grouped_product(const SharedLauncher& launcher) {
  return [launcher](const at::Tensor& rows, const at::Tensor& weights, const at::Tensor& ends) {
    TORCH_CHECK(rows.scalar_type() == at::kBFloat16 && dense({rows, weights}), "grouped product: needs dense bfloat16");
    const at::Tensor output = at::empty({rows.size(0), weights.size(2)}, rows.options());
    launcher->launch(kernels::GroupedProduct{.input = static_cast<const kernels::Bfloat16*>(address(rows)),
                                             .weights = static_cast<const kernels::Bfloat16*>(address(weights)),
                                             .ends = ends.const_data_ptr<int>(),
                                             .output = static_cast<kernels::Bfloat16*>(address(output)),
                                             .groups = static_cast<int>(weights.size(0)),
                                             .inputs = static_cast<int>(weights.size(1)),
                                             .outputs = static_cast<int>(weights.size(2))},
                     rows.size(0));
    return output;
  };
}

decltype(Ops::mix_experts) mix_experts(const SharedLauncher& launcher, const GroupedProduct& product) {
  return [launcher, product, activate = swiglu(launcher)](const at::Tensor& tokens, const Routing& routing,
                                                          const Experts& experts) {
    constexpr int64_t kChunk = kernels::GroupedProduct::kChunk;
    if (experts.down.size(1) % kChunk != 0 || experts.down.size(2) % kChunk != 0) {
      return plain::mix_experts(tokens, routing, experts);
    }
    const int64_t held = experts.down.size(0);
    const int64_t choices = routing.experts.size(1);
    // Other ranks' experts sort last, past the end of every group.
    const at::Tensor local = routing.experts.flatten().sub(experts.first);
    const auto [sorted, order] = local.masked_fill(local.lt(0), held).to(at::kInt).sort();
    const at::Tensor ends =
        at::searchsorted(sorted, at::arange(held, sorted.options()), /*out_int32=*/true, /*right=*/true);
    const at::Tensor places = at::empty_like(order).scatter_(0, order, at::arange(order.size(0), order.options()));

    const at::Tensor inner =
        activate(product(tokens.index_select(0, order.floor_divide(choices)), experts.gate_up, ends));
    const at::Tensor outputs = product(inner, experts.down, ends).contiguous();
    const at::Tensor weights = routing.weights.contiguous();
    const at::Tensor mixed = at::empty(tokens.sizes(), tokens.options());
    launcher->launch(kernels::CombineExperts{.items = tokens.size(0) * kernels::pieces_in(tokens.size(1)),
                                             .width = tokens.size(1),
                                             .choices = choices,
                                             .outputs = address(outputs),
                                             .places = places.const_data_ptr<int64_t>(),
                                             .weights = address(weights),
                                             .computed = ends.const_data_ptr<int>() + held - 1,
                                             .mixed = address(mixed)},
                     tokens.scalar_type());
    return mixed;
  };
}

}  // namespace gelato::ops::fused
