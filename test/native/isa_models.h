#pragma once

#include <vector>

#include "ops/cpu/kernels.h"

// The CPU kernels' own source at AVX-512's width, on plain C++ that does what Intel's manual says of each bfloat16
// instruction. They run on any processor.
namespace gelato::testing {

std::vector<const ops::cpu::Kernels*> modelled_kernels(bool bfloat16);

}  // namespace gelato::testing
