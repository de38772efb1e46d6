#pragma once

#include <cstddef>
#include <span>
#include <string>

namespace gelato {

// A whole file, mapped read-only.
class MappedFile {
 public:
  explicit MappedFile(const std::string& path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }

  // For part of any mapped file: start reading it, or stop counting it as this process's memory.
  static void prefetch(std::span<std::byte> part);
  static void release(std::span<std::byte> part);

 private:
  std::span<std::byte> bytes_;
};

}  // namespace gelato
