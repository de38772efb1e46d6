#include "ops/cpu/simd/table.h"

namespace gelato::ops::cpu {
namespace {

struct Portable {
  using Operand = float;
  static constexpr int kLanes = 4;
  static constexpr int kRows = 6;  // 12 registers hold sums, and SSE2 has 16
};

}  // namespace

constinit const Kernels kPortable = kernels_on<RegisterTile<Portable>>("128-bit vectors");

}  // namespace gelato::ops::cpu
