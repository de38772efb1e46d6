#pragma once

#include "ops/fused/launcher.h"

// Runs a kernel's own source on the host as a GPU would: a block's threads take turns, and meet at each barrier or
// warp-wide instruction. The instructions follow the fragment layouts of NVIDIA's PTX manual.
namespace gelato::testing {

ops::SharedLauncher make_emulator();

}  // namespace gelato::testing
