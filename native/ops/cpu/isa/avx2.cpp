#include "ops/cpu/simd/table.h"

namespace gelato::ops::cpu {
namespace {

struct Avx2 {
  using Operand = float;
  static constexpr int kLanes = 8;
  static constexpr int kRows = 6;  // 12 of the 16 registers hold sums
};

}  // namespace

constinit const Kernels kAvx2 = kernels_on<RegisterTile<Avx2>>("AVX2");

}  // namespace gelato::ops::cpu
