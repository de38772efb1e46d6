#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "checkpoint/mapped_values.h"

namespace gelato {

// Gives any box of one weight: its pieces joined, times its scale, plus its deltas. Threads may share it.
class TensorSource {
 public:
  TensorSource(const StoredTensor& stored, MappedFiles& files);

  [[nodiscard]] const std::vector<int64_t>& shape() const { return values_.shape(); }
  // A type that holds its values exactly.
  [[nodiscard]] at::ScalarType dtype() const { return is_computed() ? at::kFloat : values_.dtype(); }

  // `target` has the shape of `box`, with any strides, type and device.
  void copy(const Box& box, const at::Tensor& target);
  // Lends `use` the values on the host, without a copy where a file holds them so.
  void read(const Box& box, at::ScalarType dtype, const std::function<void(const at::Tensor&)>& use);

 private:
  struct Scale {
    MappedValues values;
    std::vector<int64_t> block;
    at::Tensor grid;  // a side for each dimension of the weight
  };
  struct Delta {
    MappedValues a;
    MappedValues b;
    double scaling;
    bool per_expert;
    bool inputs_first;
    std::optional<MappedValues> magnitude;
    at::Tensor left;   // [experts or 1, rows, rank]
    at::Tensor right;  // [experts or 1, rank, the remaining dimensions]
  };
  using Visit = std::function<void(const Box&, const at::Tensor&)>;

  [[nodiscard]] bool is_computed() const { return scale_ || !deltas_.empty(); }
  void copy_stored(const Box& box, const at::Tensor& target) const;
  void read_factors();
  // Visits the scaled values plus the deltas, in float32, a few at a time.
  void compute(const Box& box, const Visit& visit) const;
  static void add_delta(const Delta& delta, const Box& box, const at::Tensor& values);
  at::Tensor dora_multipliers(const Box& box);

  MappedValues values_;
  std::optional<Scale> scale_;
  std::vector<Delta> deltas_;

  std::mutex mutex_;  // for the tensors above and below, which the first read fills in
  std::map<std::pair<int64_t, int64_t>, at::Tensor> dora_multipliers_;  // by first output and count
};

}  // namespace gelato
