#include "checkpoint/staging.h"

#include <ATen/ops/empty.h>
#include <c10/util/accumulate.h>

#include <cstdint>
#include <utility>
#include <vector>

namespace gelato {
namespace {

// A page of it counts as memory only once it is written. Anything larger is rare, and is mapped by itself.
constexpr int64_t kBufferBytes = int64_t{64} << 20;

std::vector<at::Tensor>& idle_buffers() {
  thread_local std::vector<at::Tensor> buffers;
  return buffers;
}

}  // namespace

Staging::Staging(at::IntArrayRef shape, at::ScalarType dtype) {
  const int64_t size = c10::multiply_integers(shape) * static_cast<int64_t>(c10::elementSize(dtype));
  if (size > kBufferBytes) {
    values_ = at::empty(shape, dtype);
    return;
  }
  std::vector<at::Tensor>& idle = idle_buffers();
  if (idle.empty()) idle.push_back(at::empty({kBufferBytes}, at::kByte));
  bytes_ = std::move(idle.back());
  idle.pop_back();
  values_ = bytes_.narrow(0, 0, size).view(dtype).view(shape);
}

Staging::~Staging() {
  if (bytes_.defined()) idle_buffers().push_back(std::move(bytes_));
}

void Staging::release() { idle_buffers().clear(); }

}  // namespace gelato
