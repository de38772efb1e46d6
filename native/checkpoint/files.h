#pragma once

#include <ATen/core/Tensor.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <stdexcept>
#include <string>

#include "checkpoint/stored_tensor.h"

namespace gelato {

// The fault is the file's, and no restart mends it.
struct ReadError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The files of a checkpoint, each opened at its first read. Threads may share them.
class Files {
 public:
  Files() = default;
  Files(const Files&) = delete;
  Files& operator=(const Files&) = delete;
  ~Files();

  void read(const std::string& path, int64_t offset, std::span<std::byte> into);
  // For scales and LoRA factors, which are small.
  at::Tensor read_float32(const StoredValues& stored);

 private:
  int descriptor(const std::string& path);

  std::mutex mutex_;
  std::map<std::string, int> descriptors_;
};

// src/engine/checkpoint/scan.ts makes a fingerprint of these.
struct Checksum {
  uint32_t crc = 0;
  int64_t zeros = 0;  // the bytes in blocks of nothing but zeros, among the first `used_bytes`
};

Checksum checksum_of(std::span<const std::byte> bytes, int64_t used_bytes);

}  // namespace gelato
