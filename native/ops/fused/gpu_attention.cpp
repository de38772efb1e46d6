#include "ops/fused/gpu_attention.h"

#include <memory>

#include "ops/kernel_log.h"
#include "ops/operands.h"
#include "ops/reference/plain.h"

namespace gelato::ops {
namespace {

using AttendPatches = decltype(Ops::attend_patches);

// Both kernels load 16 bytes at a time.
bool suits_kernels(const at::Tensor& queries) { return queries.size(2) % 8 == 0; }

std::string split_name(const AttentionKernels& kernels) { return kernels.packed_name + " with split keys"; }

// Without a launcher, it splits no keys.
Attend by_packed_kernel(const AttentionKernels& kernels, const SharedLauncher& launcher) {
  return [kernels, launcher](const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                             const Segments& segments, bool causal) {
    if (!suits_kernels(queries)) {
      kernel_log::ran("attend", "plain");
      return plain::attend(queries, keys, values, segments, causal);
    }
    if (!causal && launcher && fused::dense({queries})) {
      const int64_t parts = parts_for(segments, queries.size(1), keys.size(1), kernels.least_keys_in_part);
      kernel_log::ran("attend", parts > 1 ? split_name(kernels) : kernels.packed_name);
      return attend_split(*launcher, kernels.packed, queries, keys, values, segments, parts);
    }
    kernel_log::ran("attend", kernels.packed_name);
    return causal ? kernels.packed(queries, keys, values, segments, true)
                  : attend_folded(kernels.packed, queries, keys, values, segments);
  };
}

// The dense kernel aligns its mask top-left, so it takes only segments that start at their sequence's first key.
// `others` then sees those as having no keys, and leaves their rows to be filled in.
Attend with_dense_prefixes(const AttentionKernels& kernels, const Attend& others) {
  const auto autotuned = std::make_shared<AutotunedAttention>("attend", kernels.dense, kernels.packed, /*causal=*/true);
  return [autotuned, others, least = kernels.least_prefix](const at::Tensor& queries, const at::Tensor& keys,
                                                           const at::Tensor& values, const Segments& segments,
                                                           bool causal) {
    if (!causal || segments.most_queries < least || !suits_kernels(queries)) {
      return others(queries, keys, values, segments, causal);
    }
    Segments rest = segments;
    std::map<int64_t, Attended> prefixes;  // by their first row
    for (int64_t i = 0, row = 0; i < std::ssize(segments.list); row += segments.list[i++].queries) {
      const auto [rows, first_key, count] = segments.list[i];
      if (rows != count || rows < least) continue;
      const std::optional<Attended> prefix = autotuned->attend(
          queries.narrow(0, row, rows), keys.narrow(0, first_key, rows), values.narrow(0, first_key, rows));
      if (!prefix) continue;
      if (prefixes.empty()) rest.key_counts = segments.key_counts.clone();
      rest.key_counts[i].zero_();
      prefixes.emplace(row, *prefix);
    }
    const Attended attended = others(queries, keys, values, rest, true);
    for (const auto& [row, prefix] : prefixes) {
      attended.values.narrow(0, row, prefix.values.size(0)).copy_(prefix.values);
      attended.log_sum_exp.narrow(0, row, prefix.values.size(0)).copy_(prefix.log_sum_exp);
    }
    return attended;
  };
}

AttendPatches patches_by_packed_kernel(const AttentionKernels& kernels) {
  return
      [kernels](const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values, const Segments& windows) {
        kernel_log::ran("attend_patches", suits_kernels(queries) ? kernels.packed_name : "plain");
        if (!suits_kernels(queries)) return plain::attend_patches(queries, keys, values, windows);
        return kernels.packed(queries, keys, values, windows, false).values;
      };
}

AttendPatches with_dense_screenshots(const AttentionKernels& kernels, const AttendPatches& others) {
  const auto autotuned =
      std::make_shared<AutotunedAttention>("attend_patches", kernels.dense, kernels.packed, /*causal=*/false);
  return [autotuned, others, kernels](const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                                      const Segments& windows) {
    const int64_t patches = queries.size(0);
    if (windows.list.size() == 1 && patches >= kernels.least_patches && patches % kernels.patch_multiple == 0 &&
        suits_kernels(queries)) {
      if (const std::optional<Attended> attended = autotuned->attend(queries, keys, values)) return attended->values;
    }
    return others(queries, keys, values, windows);
  };
}

}  // namespace

std::vector<TunableOp> attention_tunables(const SharedLauncher& launcher, const AttentionKernels& kernels) {
  const Attend split = by_packed_kernel(kernels, launcher);
  const Attend folded = by_packed_kernel(kernels, nullptr);
  const AttendPatches patches = patches_by_packed_kernel(kernels);
  const std::string dense_or = kernels.dense.name + " or ";
  return {{"attend",
           trials::attend,
           {candidate(dense_or + split_name(kernels), &Ops::attend, with_dense_prefixes(kernels, split)),
            candidate(split_name(kernels), &Ops::attend, split), candidate(kernels.packed_name, &Ops::attend, folded)}},
          {"attend_patches",
           trials::attend_patches,
           {candidate(dense_or + kernels.packed_name, &Ops::attend_patches, with_dense_screenshots(kernels, patches)),
            candidate(kernels.packed_name, &Ops::attend_patches, patches)}}};
}

}  // namespace gelato::ops
