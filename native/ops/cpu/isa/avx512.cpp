#include "ops/cpu/simd/table.h"

namespace gelato::ops::cpu {
namespace {

struct Avx512 {
  using Operand = float;
  static constexpr int kLanes = 16;
  static constexpr int kRows = 12;  // 24 of the 32 registers hold sums
};

}  // namespace

constinit const Kernels kAvx512 = kernels_on<RegisterTile<Avx512>>("AVX-512");

}  // namespace gelato::ops::cpu
