#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

// The two inner loops of a resize, vectorised on x86-64.
namespace gelato::image {

inline constexpr size_t kBlock = 32;  // bytes in a vector

// A weighted sum of consecutive lines of bytes, in Pillow's 22-bit fixed point.
class Blend {
 public:
  explicit Blend(const std::vector<double>& weights);

  // Reads one line of `length` bytes per weight from `lines`, and writes one to `out`.
  void apply(const uint8_t* lines, size_t length, uint8_t* out) const;

 private:
  void apply_avx2(const uint8_t* lines, size_t length, uint8_t* out) const;

  std::vector<int32_t> weights_;
  // For each two weights, their high halves in one word and their low halves in the next.
  std::vector<uint32_t> halves_;
};

void transpose(const uint8_t* in, size_t in_stride, size_t rows, size_t columns, uint8_t* out, size_t out_stride);

}  // namespace gelato::image
