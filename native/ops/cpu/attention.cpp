#include <ATen/ops/empty.h>

#include <algorithm>

#include "ops/cpu/cpu_ops.h"
#include "ops/cpu/tasks.h"
#include "ops/reference/plain.h"

namespace gelato::ops::cpu {
namespace {

// Each task packs the keys again, which fewer queries would not repay.
constexpr int64_t kLeastQueries = 128;

at::Tensor with_dense_rows(const at::Tensor& heads) {
  return heads.stride(2) == 1 && heads.stride(1) == heads.size(2) ? heads : heads.contiguous();
}

Attended attend_dense(const Kernels& kernels, const at::Tensor& queries, const at::Tensor& keys,
                      const at::Tensor& values, const Segments& segments, bool causal) {
  const int64_t size = queries.size(2);
  const int64_t group = queries.size(1) / keys.size(1);
  const Attended all{.values = at::empty(queries.sizes(), queries.options()),
                     .log_sum_exp = at::empty({queries.size(0), queries.size(1)}, at::kFloat)};
  const auto from = [](const at::Tensor& tensor, int64_t row, int64_t head) {
    return rows_of(tensor, (row * tensor.stride(0)) + (head * tensor.stride(1)));
  };
  std::vector<AttentionBlock> blocks;
  std::vector<Strip> strips;
  int64_t row = 0;
  for (const Segment& segment : segments.list) {
    for (int64_t head = 0; head < keys.size(1); ++head) {
      blocks.push_back({.queries = from(queries, row, head * group),
                        .keys = from(keys, segment.first_key, head),
                        .values = from(values, segment.first_key, head),
                        .output = from(all.values, row, head * group),
                        .log_sum_exp = from(all.log_sum_exp, row, head * group),
                        .head_size = size,
                        .group = group,
                        .key_count = segment.keys,
                        .first_visible = causal ? segment.keys - segment.queries + 1 : segment.keys,
                        .query_count = segment.queries * group});
      strips.push_back({.pieces = divide_up(segment.queries * group, kernels.panel_width),
                        .piece_cost = (blocks.back().first_visible + segment.keys) * size * kernels.panel_width});
    }
    row += segment.queries;
  }
  run_strips(strips, kLeastQueries / kernels.panel_width, kBlockQueries / kernels.panel_width,
             [&](const Task& task, void* scratch) {
               AttentionBlock block = blocks[task.strip];
               block.first_query = task.first * kernels.panel_width;
               block.query_count = std::min(block.query_count, task.end * kernels.panel_width) - block.first_query;
               kernels.attend(block, scratch);
             });
  return all;
}

Attended attend_with(const Kernels& kernels, const at::Tensor& queries, const at::Tensor& keys,
                     const at::Tensor& values, const Segments& segments, bool causal) {
  if (queries.size(2) > kMostHeadSize) return plain::attend(queries, keys, values, segments, causal);
  return attend_dense(kernels, with_dense_rows(queries), with_dense_rows(keys), with_dense_rows(values), segments,
                      causal);
}

}  // namespace

void use_attention(const Kernels& kernels, Ops& ops) { ops.attend = std::bind_front(attend_with, std::cref(kernels)); }

void use_patch_attention(const Kernels& kernels, Ops& ops) {
  ops.attend_patches = [&kernels](const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values,
                                  const Segments& windows) {
    return attend_with(kernels, queries, keys, values, windows, /*causal=*/false).values;
  };
}

}  // namespace gelato::ops::cpu
