#pragma once

#include <array>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "ops/fused/packed_attention.h"

namespace gelato::ops {

// cuDNN's attention over one whole sequence, on [rows, heads, head size]. Only a causal one has a log-sum-exp.
struct DenseKernel {
  std::string name;
  std::function<Attended(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values, bool causal)>
      attend;
  // Whether it must also be faster than the packed kernel in order to run.
  bool timed = true;
};

// Runs the dense kernel in place of the packed one wherever it has proved itself. It has a plan for each shape, so
// each new shape is compared and timed. A failure goes to the kernel log.
class AutotunedAttention {
 public:
  // A causal sequence is padded to a multiple of this. Few lengths then need a plan, and none meets the bug that
  // cuDNN before 9.15.1 has at other lengths.
  static constexpr int64_t kTile = 128;

  AutotunedAttention(std::string op, DenseKernel dense, PackedKernel packed, bool causal);

  // Nothing if the packed kernel should run.
  std::optional<Attended> attend(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values);

 private:
  using Heads = std::array<int64_t, 3>;  // query heads, key heads and head size

  [[nodiscard]] int64_t planned_rows(int64_t rows) const;
  [[nodiscard]] Attended by_dense(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values) const;
  // Throws if the two disagree.
  [[nodiscard]] bool dense_wins(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values) const;

  std::string op_;
  DenseKernel dense_;
  PackedKernel packed_;
  bool causal_;
  std::map<std::pair<Heads, int64_t>, bool> wins_;
  std::set<Heads> given_up_;  // by heads, so that the self-check's shapes do not decide for a model's
};

}  // namespace gelato::ops
