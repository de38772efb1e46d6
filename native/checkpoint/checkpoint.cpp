#include "checkpoint/checkpoint.h"

#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/InferenceMode.h>
#include <c10/util/accumulate.h>

#include <algorithm>
#include <atomic>
#include <utility>

namespace gelato {
namespace {

constexpr int64_t kPieceElements = int64_t{8} << 20;
constexpr double kRandomDeviation = 0.02;

std::span<std::byte> bytes_under(const at::Tensor& view) {
  int64_t last = 0;
  for (int64_t dim = 0; dim < view.dim(); ++dim) last += (view.size(dim) - 1) * view.stride(dim);
  return {static_cast<std::byte*>(view.data_ptr()), static_cast<size_t>((last + 1) * view.element_size())};
}

void run_in_parallel(const std::vector<std::function<void()>>& tasks) {
  std::atomic<size_t> next = 0;
  at::parallel_for(0, at::get_num_threads(), 1, [&](int64_t /*begin*/, int64_t /*end*/) {
    const c10::InferenceMode inference;
    for (size_t i = next++; i < tasks.size(); i = next++) tasks[i]();
  });
}

}  // namespace

Checkpoint::Checkpoint(const std::vector<StoredTensor>& tensors) {
  for (const StoredTensor& tensor : tensors) {
    tensors_.emplace(tensor.name, tensor);
    unused_.insert(tensor.name);
  }
}

at::Tensor Checkpoint::view(const std::string& name) {
  TORCH_CHECK(has(name), "the checkpoint has no tensor ", name);
  unused_.erase(name);
  const StoredTensor& stored = tensors_.at(name);
  if (stored.file.empty()) return at::empty(stored.shape, at::device(at::kMeta).dtype(stored.dtype));

  const std::span<std::byte> file = files_.try_emplace(stored.file, stored.file).first->second.bytes();
  const size_t size = c10::multiply_integers(stored.shape) * c10::elementSize(stored.dtype);
  TORCH_CHECK(stored.offset + size <= file.size(), stored.file, " ends before its tensor ", name);
  const at::Tensor view = at::from_blob(&file[stored.offset], stored.shape, stored.dtype);
  return stored.transposed ? view.transpose(-1, -2) : view;
}

void Checkpoint::copy_later(const at::Tensor& target, const at::Tensor& view) {
  TORCH_CHECK(target.sizes() == view.sizes(), "cannot load a tensor of shape ", view.sizes(), " as ", target.sizes());
  const int64_t rows = view.size(0);
  const int64_t step = std::max<int64_t>(1, kPieceElements * rows / view.numel());
  for (int64_t row = 0; row < rows; row += step) {
    copies_.emplace_back([=] { copy_now(target.slice(0, row, row + step), view.slice(0, row, row + step)); });
  }
  bytes_ += static_cast<int64_t>(target.nbytes());
}

void Checkpoint::copy_now(const at::Tensor& target, const at::Tensor& view) {
  if (view.is_meta()) {
    target.normal_(target.dim() == 1 ? 1.0 : 0.0, kRandomDeviation);  // norm weights near zero would silence a layer
    return;
  }
  MappedFile::prefetch(bytes_under(view));
  target.copy_(view.to(target.device()));  // transposes and converts on the device
  MappedFile::release(bytes_under(view));
}

void Checkpoint::read_later(std::vector<at::Tensor> views, at::ScalarType dtype,
                            std::function<void(const at::Tensor&)> use) {
  bytes_ += std::ssize(views) * views.front().numel() * static_cast<int64_t>(c10::elementSize(dtype));
  copies_.emplace_back([views = std::move(views), dtype, use = std::move(use)] {
    const at::Tensor& first = views.front();
    if (views.size() == 1 && !first.is_meta() && first.scalar_type() == dtype) {
      MappedFile::prefetch(bytes_under(first));
      use(first);
      MappedFile::release(bytes_under(first));
      return;
    }
    const at::Tensor stacked = at::empty({std::ssize(views), first.size(0), first.size(1)}, dtype);
    for (int64_t i = 0; i < std::ssize(views); ++i) copy_now(stacked[i], views[i]);
    use(stacked.flatten(0, 1));
  });
}

int64_t Checkpoint::finish() {
  TORCH_CHECK(unused_.empty(), "no layer uses the tensor ", *unused_.begin());
  run_in_parallel(std::exchange(copies_, {}));
  return bytes_;
}

}  // namespace gelato
