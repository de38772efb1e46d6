#include "checkpoint/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <system_error>

namespace gelato {
namespace {

void advise(std::span<std::byte> part, int advice) {
  const size_t into_page = reinterpret_cast<uintptr_t>(part.data()) % static_cast<size_t>(getpagesize());
  madvise(part.data() - into_page, part.size() + into_page, advice);
}

}  // namespace

MappedFile::MappedFile(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) throw std::system_error(errno, std::generic_category(), "cannot open " + path);
  const auto size = static_cast<size_t>(lseek(file, 0, SEEK_END));
  void* start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  const int error = errno;
  close(file);
  if (start == MAP_FAILED) throw std::system_error(error, std::generic_category(), "cannot map " + path);
  bytes_ = {static_cast<std::byte*>(start), size};
}

MappedFile::~MappedFile() { munmap(bytes_.data(), bytes_.size()); }

void MappedFile::prefetch(std::span<std::byte> part) { advise(part, MADV_WILLNEED); }
void MappedFile::release(std::span<std::byte> part) { advise(part, MADV_DONTNEED); }

}  // namespace gelato
