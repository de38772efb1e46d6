#include "image/lines.h"

#include <algorithm>
#include <cmath>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace gelato::image {
namespace {

constexpr int kFractionBits = 22;
constexpr int kHalfBits = 11;
constexpr int32_t kOneHalf = 1 << (kFractionBits - 1);
constexpr size_t kTile = 16;

uint32_t pack(int32_t first, int32_t second) {
  return static_cast<uint16_t>(first) | (static_cast<uint32_t>(second) << 16);
}

void transpose_bytes(const uint8_t* in, size_t in_stride, size_t rows, size_t columns, uint8_t* out,
                     size_t out_stride) {
  for (size_t row = 0; row < rows; ++row) {
    for (size_t column = 0; column < columns; ++column)
      out[(column * out_stride) + row] = in[(row * in_stride) + column];
  }
}

// NOLINTBEGIN(portability-simd-intrinsics, modernize-avoid-c-arrays): std::array drops a vector type's alignment
void transpose_tile(const uint8_t* in, size_t in_stride, uint8_t* out, size_t out_stride) {
#ifdef __x86_64__
  __m128i rows[kTile];
  __m128i mixed[kTile];
  for (size_t i = 0; i < kTile; ++i) rows[i] = _mm_loadu_si128(reinterpret_cast<const __m128i*>(in + (i * in_stride)));
#pragma GCC unroll 4
  for (int round = 0; round < 4; ++round) {  // four perfect shuffles exchange the row and column bits
    for (size_t i = 0; i < kTile / 2; ++i) {
      mixed[2 * i] = _mm_unpacklo_epi8(rows[i], rows[i + (kTile / 2)]);
      mixed[(2 * i) + 1] = _mm_unpackhi_epi8(rows[i], rows[i + (kTile / 2)]);
    }
    for (size_t i = 0; i < kTile; ++i) rows[i] = mixed[i];
  }
  for (size_t i = 0; i < kTile; ++i) _mm_storeu_si128(reinterpret_cast<__m128i*>(out + (i * out_stride)), rows[i]);
#else
  transpose_bytes(in, in_stride, kTile, kTile, out, out_stride);
#endif
}

}  // namespace

#ifdef __x86_64__
// A weight does not fit the 16-bit multiplier, so its halves are summed apart and joined at the end, which is exact.
__attribute__((target("avx2"))) void Blend::apply_avx2(const uint8_t* lines, size_t length, uint8_t* out) const {
  const __m256i zero = _mm256_setzero_si256();
  const size_t count = weights_.size();
  for (size_t block = 0; block < length; block += kBlock) {
    const size_t start = std::min(block, length - kBlock);  // the last block overlaps the one before
    __m256i high[4] = {zero, zero, zero, zero};
    __m256i low[4] = {zero, zero, zero, zero};
    for (size_t tap = 0; tap < count; tap += 2) {
      const uint8_t* line = lines + (tap * length) + start;
      const __m256i first = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(line));
      const __m256i second =
          _mm256_loadu_si256(reinterpret_cast<const __m256i*>(tap + 1 < count ? line + length : line));
      const __m256i front = _mm256_unpacklo_epi8(first, second);
      const __m256i back = _mm256_unpackhi_epi8(first, second);
      const __m256i pairs[4] = {_mm256_unpacklo_epi8(front, zero), _mm256_unpackhi_epi8(front, zero),
                                _mm256_unpacklo_epi8(back, zero), _mm256_unpackhi_epi8(back, zero)};
      const __m256i high_weights = _mm256_set1_epi32(static_cast<int>(halves_[tap]));
      const __m256i low_weights = _mm256_set1_epi32(static_cast<int>(halves_[tap + 1]));
      for (size_t i = 0; i < 4; ++i) {
        high[i] = _mm256_add_epi32(high[i], _mm256_madd_epi16(pairs[i], high_weights));
        low[i] = _mm256_add_epi32(low[i], _mm256_madd_epi16(pairs[i], low_weights));
      }
    }
    for (size_t i = 0; i < 4; ++i) {
      const __m256i sum = _mm256_add_epi32(_mm256_slli_epi32(high[i], kHalfBits), low[i]);
      low[i] = _mm256_srai_epi32(_mm256_add_epi32(sum, _mm256_set1_epi32(kOneHalf)), kFractionBits);
    }
    const __m256i bytes = _mm256_packus_epi16(_mm256_packs_epi32(low[0], low[1]), _mm256_packs_epi32(low[2], low[3]));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(out + start), bytes);
  }
}
#endif
// NOLINTEND(portability-simd-intrinsics, modernize-avoid-c-arrays)

Blend::Blend(const std::vector<double>& weights) {
  for (const double weight : weights) {
    weights_.push_back(static_cast<int32_t>(std::copysign(0.5, weight) + (weight * (1 << kFractionBits))));
  }
  constexpr int32_t kLowMask = (1 << kHalfBits) - 1;
  for (size_t tap = 0; tap < weights_.size(); tap += 2) {
    const int32_t first = weights_[tap];
    const int32_t second = tap + 1 < weights_.size() ? weights_[tap + 1] : 0;
    halves_.push_back(pack(first >> kHalfBits, second >> kHalfBits));
    halves_.push_back(pack(first & kLowMask, second & kLowMask));
  }
}

void Blend::apply(const uint8_t* lines, size_t length, uint8_t* out) const {
#ifdef __x86_64__
  if (length >= kBlock && __builtin_cpu_supports("avx2")) {
    apply_avx2(lines, length, out);
    return;
  }
#endif
  for (size_t i = 0; i < length; ++i) {
    int32_t sum = kOneHalf;
    for (size_t tap = 0; tap < weights_.size(); ++tap) sum += lines[(tap * length) + i] * weights_[tap];
    out[i] = static_cast<uint8_t>(std::clamp(sum >> kFractionBits, 0, 255));
  }
}

void transpose(const uint8_t* in, size_t in_stride, size_t rows, size_t columns, uint8_t* out, size_t out_stride) {
  for (size_t row = 0; row < rows; row += kTile) {
    for (size_t column = 0; column < columns; column += kTile) {
      const uint8_t* from = in + (row * in_stride) + column;
      uint8_t* to = out + (column * out_stride) + row;
      if (row + kTile <= rows && column + kTile <= columns) {
        transpose_tile(from, in_stride, to, out_stride);
      } else {
        transpose_bytes(from, in_stride, std::min(kTile, rows - row), std::min(kTile, columns - column), to,
                        out_stride);
      }
    }
  }
}

}  // namespace gelato::image
