#pragma once

#include <c10/core/TensorOptions.h>

namespace gelato::ops {

// The best rate, in operations a second, at which libtorch multiplies two large square matrices.
double matrix_product_rate(const at::TensorOptions& options);

}  // namespace gelato::ops
