#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>

#include "ops/fused/packed_attention.h"

namespace gelato::ops {

// cuDNN's attention over one whole sequence, on [rows, heads, head size]. It makes a plan for each length, and aligns
// its mask top-left, so it cannot take the rest of a prefix.
struct DenseKernel {
  std::string name;
  // Only a causal one has a log-sum-exp.
  std::function<Attended(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values, bool causal)>
      attend;
  // Shorter prefixes and smaller screenshots go to the packed kernel.
  int64_t least_prefix = 0;
  int64_t least_patches = 0;
  int64_t patch_multiple = 1;  // it gets no other numbers of patches
  // The packed kernel does so much at a length before that is given a plan, so that rare lengths get none.
  double flops_before_plan = 0;
  // Whether it must also be faster than the packed kernel in order to run.
  bool timed = false;
};

// Runs the dense kernel in place of the packed one wherever it has proved itself: each new shape is compared, and
// perhaps timed. A failure goes to the kernel log.
class AutotunedAttention {
 public:
  // For a plan, a causal sequence is padded to a multiple of this. Few lengths then need one, and none meets the bug
  // that cuDNN before 9.15.1 has at other lengths.
  static constexpr int64_t kTile = 128;

  AutotunedAttention(std::string op, DenseKernel dense, PackedKernel packed, bool causal);

  // Returns nothing where the packed kernel should run.
  std::optional<Attended> attend(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values);

 private:
  // Query heads, key heads, head size and planned rows.
  using Shape = std::array<int64_t, 4>;

  [[nodiscard]] bool suits(const at::Tensor& queries, const at::Tensor& keys) const;
  [[nodiscard]] int64_t planned_rows(int64_t rows) const;
  [[nodiscard]] Attended by_dense(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values) const;
  // Throws if the two disagree.
  [[nodiscard]] bool dense_wins(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values) const;

  std::string op_;
  DenseKernel dense_;
  PackedKernel packed_;
  bool causal_;
  std::map<Shape, bool> wins_;
  std::map<Shape, double> asked_flops_;
};

}  // namespace gelato::ops
