#pragma once

#include <ATen/core/Tensor.h>

#include <cstdint>
#include <memory>
#include <string>

namespace gelato {

struct Shard {
  int64_t first = 0;
  int64_t count = 0;
};

// The ranks that hold one model between them. This base is the group of one, whose collectives do nothing.
class Group {
 public:
  explicit Group(int64_t rank = 0, int64_t size = 1) : rank_(rank), size_(size) {}
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;
  virtual ~Group() = default;

  [[nodiscard]] int64_t rank() const { return rank_; }
  [[nodiscard]] int64_t size() const { return size_; }

  // This rank's part of `items`, each `width` wide. Where ranks outnumber items, neighbours hold the same one.
  [[nodiscard]] Shard shard(int64_t items, int64_t width = 1) const {
    TORCH_CHECK(items % size_ == 0 || size_ % items == 0, "cannot split ", items, " among ", size_, " ranks");
    return {.first = rank_ * items / size_ * width, .count = std::max<int64_t>(1, items / size_) * width};
  }

  virtual void sum(const at::Tensor& /*tensor*/) const {}
  virtual void broadcast(const at::Tensor& /*tensor*/, int64_t /*from*/) const {}

 private:
  int64_t rank_;
  int64_t size_;
};

struct Membership {
  int rank = 0;
  int size = 1;
  std::string meeting_file;  // the same new path on every rank
};

// Waits for the other ranks, which are on this machine: NCCL on CUDA, Gloo over loopback on the CPU.
std::unique_ptr<Group> join_group(const Membership& membership, at::Device device);

}  // namespace gelato
