#include "models/architecture.h"

namespace gelato {

// Qwen3-VL's vision tower, which is given no deepstack layers. The decoder finds Gated DeltaNet, the gate of the
// attention and the shared expert by their tensors.
Architecture qwen35() {
  Architecture architecture = qwen3();
  architecture.zero_centered_norms = true;
  return architecture;
}

}  // namespace gelato
