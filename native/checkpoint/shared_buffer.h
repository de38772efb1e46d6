#pragma once

#include <c10/core/Device.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace gelato {

// Host memory that the ranks of a node share, pinned for this rank's device. It is System V's, which a container's
// small /dev/shm does not limit, and which goes with the last process that has it.
class SharedBuffer {
 public:
  // Without an id, it makes a new one.
  SharedBuffer(int64_t bytes, std::optional<int64_t> id, at::Device device);
  SharedBuffer(const SharedBuffer&) = delete;
  SharedBuffer& operator=(const SharedBuffer&) = delete;
  ~SharedBuffer();

  [[nodiscard]] int id() const { return id_; }
  [[nodiscard]] std::span<std::byte> part(int64_t at, int64_t bytes) const;

 private:
  int id_;
  std::span<std::byte> bytes_;
  bool pinned_ = false;
};

}  // namespace gelato
