#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "checkpoint/box.h"

// How a weight lies on disk. src/engine/checkpoint/stored-tensor.ts declares and explains the same.
namespace gelato {

struct Piece {
  std::string file;
  int64_t offset = 0;
  Box box;
};

struct StoredValues {
  at::ScalarType dtype = at::kFloat;
  at::ScalarType rounded_to = at::kFloat;  // `dtype`, unless they are rounded
  std::vector<int64_t> shape;
  std::vector<Piece> pieces;
};

struct BlockScale {
  StoredValues values;
  std::vector<int64_t> block;
};

struct LoraDelta {
  StoredValues a;
  StoredValues b;
  double scaling = 1;
  bool per_expert = false;
  bool inputs_first = false;
  std::optional<StoredValues> magnitude;
};

struct StoredTensor {
  std::string name;
  StoredValues values;
  bool transposed = false;
  std::optional<BlockScale> scale;
  std::vector<LoraDelta> deltas;
};

}  // namespace gelato
