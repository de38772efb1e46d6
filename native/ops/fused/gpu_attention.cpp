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

void copy_rows(const Attended& part, const Attended& all, int64_t first) {
  const Attended place = rows_of(all, first, first + part.values.size(0));
  place.values.copy_(part.values);
  place.log_sum_exp.copy_(part.log_sum_exp);
}

// Each long segment goes to the dense kernel, and each run of the others to `others`.
Attend with_dense_prefixes(const DenseKernel& dense, const PackedKernel& packed, const Attend& others) {
  const auto autotuned = std::make_shared<AutotunedAttention>("attend", dense, packed, /*causal=*/true);
  return
      [autotuned, others, least = dense.least_prefix](const at::Tensor& queries, const at::Tensor& keys,
                                                      const at::Tensor& values, const Segments& segments, bool causal) {
        if (!causal || segments.most_queries < least || !suits_kernels(queries)) {
          return others(queries, keys, values, segments, causal);
        }
        const Attended all = empty_attended(queries);
        int64_t filled = 0;
        int64_t filled_rows = 0;
        const auto fill_up_to = [&](int64_t segment, int64_t row) {
          if (segment == filled) return;
          copy_rows(others(queries.slice(0, filled_rows, row), keys, values, segments.slice(filled, segment), true),
                    all, filled_rows);
        };
        for (int64_t i = 0, row = 0; i < std::ssize(segments.list); row += segments.list[i++].queries) {
          const auto [rows, first_key, count] = segments.list[i];
          if (rows < least) continue;
          const auto prefix = autotuned->attend(queries.narrow(0, row, rows), keys.narrow(0, first_key, count),
                                                values.narrow(0, first_key, count));
          if (!prefix) continue;
          copy_rows(*prefix, all, row);
          fill_up_to(i, row);
          filled = i + 1;
          filled_rows = row + rows;
        }
        if (filled == 0) return others(queries, keys, values, segments, true);
        fill_up_to(std::ssize(segments.list), queries.size(0));
        return all;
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

AttendPatches with_dense_screenshots(const DenseKernel& dense, const PackedKernel& packed,
                                     const AttendPatches& others) {
  const auto autotuned = std::make_shared<AutotunedAttention>("attend_patches", dense, packed, /*causal=*/false);
  return [autotuned, others](const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                             const Segments& windows) {
    if (windows.list.size() == 1 && suits_kernels(queries)) {
      if (const auto attended = autotuned->attend(queries, keys, values)) return attended->values;
    }
    return others(queries, keys, values, windows);
  };
}

}  // namespace

std::vector<TunableOp> attention_tunables(const SharedLauncher& launcher, const AttentionKernels& kernels) {
  const Attend split = by_packed_kernel(kernels, launcher);
  const AttendPatches patches = patches_by_packed_kernel(kernels);
  TunableOp attend{"attend", trials::attend, {}};
  TunableOp attend_patches{"attend_patches", trials::attend_patches, {}};
  if (kernels.dense) {
    const DenseKernel& dense = *kernels.dense;
    const std::string dense_or = dense.name + " or ";
    attend.candidates.push_back(
        candidate(dense_or + split_name(kernels), &Ops::attend, with_dense_prefixes(dense, kernels.packed, split)));
    attend_patches.candidates.push_back(candidate(dense_or + kernels.packed_name, &Ops::attend_patches,
                                                  with_dense_screenshots(dense, kernels.packed, patches)));
  }
  attend.candidates.push_back(candidate(split_name(kernels), &Ops::attend, split));
  attend.candidates.push_back(candidate(kernels.packed_name, &Ops::attend, by_packed_kernel(kernels, nullptr)));
  attend_patches.candidates.push_back(candidate(kernels.packed_name, &Ops::attend_patches, patches));
  return {attend, attend_patches};
}

}  // namespace gelato::ops
