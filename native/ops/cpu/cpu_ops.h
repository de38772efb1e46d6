#pragma once

#include <vector>

#include "ops/launcher.h"
#include "ops/self_check.h"

namespace gelato::ops::cpu {

SharedLauncher make_launcher();

// The candidates that this processor can run.
std::vector<Contest> contests(const at::TensorOptions& options);

}  // namespace gelato::ops::cpu
