#include <immintrin.h>

#include "ops/cpu/simd/table.h"

namespace gelato::ops::cpu {
namespace {

struct Avx512Bf16 {
  using Operand = Bfloat16;
  static constexpr int kLanes = 16;
  static constexpr int kRows = 12;  // 24 of the 32 registers hold sums

  template <typename Floats, typename Bits>
  static Floats dot_pairs(Floats sums, Bits a, Bits b) {
    return _mm512_dpbf16_ps(sums, __builtin_bit_cast(__m512bh, a), __builtin_bit_cast(__m512bh, b));
  }
};

}  // namespace

constinit const Kernels kAvx512Bf16 = kernels_on<RegisterTile<Avx512Bf16>>("AVX-512 BF16");

}  // namespace gelato::ops::cpu
