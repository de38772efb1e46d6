#pragma once

#include "ops/launcher.h"
#include "ops/ops.h"

namespace gelato::ops::cpu {

SharedLauncher make_launcher();

// Sets `arrange`, `linear` and `mix_experts` to their versions on panels; see panel_product.h.
void use_panels(Ops& ops);

}  // namespace gelato::ops::cpu
