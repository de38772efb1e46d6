#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <vector>

#include "checkpoint/files.h"
#include "checkpoint/stored_tensor.h"

namespace gelato {

// One weight on its way from the files to the layers. Its stored values arrive in slabs, in any order and on any
// thread, and each layer gets its part of them: times the scale, plus the deltas.
class TensorSource {
 public:
  // `values` are those of `box`, on the rank's device, with any type and strides. They are only lent.
  using Sink = std::function<void(const Box& box, const at::Tensor& values)>;

  TensorSource(StoredTensor stored, Files& files, at::Device device);

  [[nodiscard]] const StoredTensor& stored() const { return stored_; }
  [[nodiscard]] const std::vector<int64_t>& shape() const { return stored_.values.shape; }
  // A type that holds its values exactly.
  [[nodiscard]] at::ScalarType dtype() const { return is_computed() ? at::kFloat : stored_.values.rounded_to; }
  [[nodiscard]] bool is_complete() const;

  void subscribe(Box box, Sink sink);
  // `slab` holds `box` as it is stored.
  void deliver(const Box& box, const at::Tensor& slab);

 private:
  struct Subscriber {
    Box box;
    Sink sink;
  };
  struct Delta {
    at::Tensor left;   // [experts or 1, rows, rank]
    at::Tensor right;  // [experts or 1, rank, the remaining dimensions]
  };
  struct Factors {
    at::Tensor scales;  // a side for each dimension of the weight
    std::vector<Delta> deltas;
    at::Tensor magnitudes;
  };

  [[nodiscard]] bool is_computed() const { return stored_.scale || !stored_.deltas.empty(); }
  [[nodiscard]] bool is_dora() const { return !stored_.deltas.empty() && stored_.deltas.front().magnitude; }
  [[nodiscard]] bool is_needed(const Box& box) const;
  [[nodiscard]] Factors read_factors() const;
  // In float32.
  [[nodiscard]] at::Tensor compute(const Box& box, const at::Tensor& stored, const Factors& factors) const;
  void normalise(const Box& box, const at::Tensor& values, const Factors& factors);
  void hand_out(const Box& box, const at::Tensor& values) const;

  StoredTensor stored_;
  Files* files_;
  at::Device device_;
  std::vector<Subscriber> subscribers_;
  std::atomic<int64_t> delivered_ = 0;

  std::mutex mutex_;                // for the rest
  std::optional<Factors> factors_;  // from the first slab to the last
  at::Tensor gathered_;             // DoRA's weight, where no slab has all the inputs of an output
  int64_t gathered_count_ = 0;
};

}  // namespace gelato
