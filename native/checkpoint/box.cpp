#include "checkpoint/box.h"

#include <c10/util/accumulate.h>

#include <algorithm>
#include <iterator>
#include <utility>

namespace gelato {

Box Box::narrow(int64_t dim, int64_t first, int64_t count) const {
  TORCH_CHECK(first >= 0 && count >= 0 && first + count <= shape.at(dim), "cannot take ", count, " from ", first,
              " in dimension ", dim, " of ", at::IntArrayRef(shape));
  Box part = *this;
  part.start[dim] += first;
  part.shape[dim] = count;
  return part;
}

std::optional<Box> Box::overlap(const Box& other) const {
  Box both = *this;
  for (size_t dim = 0; dim < shape.size(); ++dim) {
    both.start[dim] = std::max(start[dim], other.start[dim]);
    both.shape[dim] = std::min(start[dim] + shape[dim], other.start[dim] + other.shape[dim]) - both.start[dim];
    if (both.shape[dim] <= 0) return std::nullopt;
  }
  return both;
}

std::vector<Box> Box::split(int64_t elements) const {
  std::vector<Box> parts = {*this};
  int64_t slice = c10::multiply_integers(shape);  // the size of the largest part
  for (int64_t dim = 0; slice > elements; ++dim) {
    slice /= shape[dim];
    const int64_t step = std::max<int64_t>(1, elements / slice);
    for (const Box& part : std::exchange(parts, {})) {
      for (int64_t first = 0; first < shape[dim]; first += step) {
        parts.push_back(part.narrow(dim, first, std::min(step, shape[dim] - first)));
      }
    }
    slice *= step;
  }
  return parts;
}

at::Tensor Box::within(const Box& outer, const at::Tensor& values) const {
  at::Tensor part = values;
  for (int64_t dim = 0; dim < std::ssize(shape); ++dim) {
    if (shape[dim] != outer.shape[dim]) part = part.narrow(dim, start[dim] - outer.start[dim], shape[dim]);
  }
  return part;
}

}  // namespace gelato
