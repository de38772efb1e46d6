#include "checkpoint/shared_buffer.h"

#include <sys/shm.h>

#include <cerrno>
#include <system_error>

#include "ops/device.h"

namespace gelato {

SharedBuffer::SharedBuffer(int64_t bytes, std::optional<int64_t> id, at::Device device)
    : id_(id ? static_cast<int>(*id) : shmget(IPC_PRIVATE, bytes, IPC_CREAT | 0600)) {
  if (id_ < 0) throw std::system_error(errno, std::generic_category(), "cannot make shared memory");
  void* const start = shmat(id_, nullptr, 0);
  const int error = errno;
  if (!id) shmctl(id_, IPC_RMID, nullptr);  // Linux lets others attach until the last has left
  if (reinterpret_cast<intptr_t>(start) == -1) {
    throw std::system_error(error, std::generic_category(), "cannot attach shared memory");
  }
  bytes_ = {static_cast<std::byte*>(start), static_cast<size_t>(bytes)};
  pinned_ = ops::pin(bytes_, device);
}

SharedBuffer::~SharedBuffer() {
  if (pinned_) ops::unpin(bytes_);
  shmdt(bytes_.data());
}

std::span<std::byte> SharedBuffer::part(int64_t at, int64_t bytes) const {
  TORCH_CHECK(at >= 0 && bytes >= 0 && at + bytes <= std::ssize(bytes_), "the shared buffer ends before ", at + bytes);
  return bytes_.subspan(at, bytes);
}

}  // namespace gelato
