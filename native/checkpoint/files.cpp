#include "checkpoint/files.h"

#include <ATen/ops/empty.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <system_error>

// Node exports its zlib to addons, but ships no header for it among those of Node-API.
extern "C" __attribute__((visibility("default"))) uint64_t crc32_z(uint64_t crc, const void* bytes, size_t length);

namespace gelato {
namespace {

[[noreturn]] void throw_errno(const std::string& path) {
  throw ReadError(path + ": " + std::generic_category().message(errno));
}

}  // namespace

Files::~Files() {
  for (const auto& [path, descriptor] : descriptors_) close(descriptor);
}

int Files::descriptor(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  if (const auto known = descriptors_.find(path); known != descriptors_.end()) return known->second;
  const int opened = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (opened < 0) throw_errno(path);
  return descriptors_[path] = opened;
}

void Files::read(const std::string& path, int64_t offset, std::span<std::byte> into) {
  while (!into.empty()) {
    const ssize_t count = pread(descriptor(path), into.data(), into.size(), offset);
    if (count == 0) throw ReadError(path + " is cut off");
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) throw_errno(path);
    into = into.subspan(count);
    offset += count;
  }
}

at::Tensor Files::read_float32(const StoredValues& stored) {
  const at::Tensor values = at::empty(stored.shape, at::kFloat);
  for (const Piece& piece : stored.pieces) {
    const at::Tensor part = at::empty(piece.box.shape, stored.dtype);
    read(piece.file, piece.offset, {static_cast<std::byte*>(part.data_ptr()), part.nbytes()});
    piece.box.within(Box::whole(stored.shape), values).copy_(part.to(stored.rounded_to));
  }
  return values;
}

Checksum checksum_of(std::span<const std::byte> bytes, int64_t used_bytes) {
  static constexpr std::array<std::byte, 4096> kZeros{};
  Checksum sum{.crc = static_cast<uint32_t>(crc32_z(0, bytes.data(), bytes.size()))};
  for (int64_t at = 0; at < used_bytes; at += kZeros.size()) {
    const int64_t length = std::min(std::ssize(kZeros), used_bytes - at);
    if (std::memcmp(&bytes[at], kZeros.data(), length) == 0) sum.zeros += length;
  }
  return sum;
}

}  // namespace gelato
