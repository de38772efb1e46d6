#include "checkpoint/checkpoint.h"

#include <ATen/Parallel.h>
#include <c10/core/InferenceMode.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <utility>

#include "checkpoint/staging.h"

namespace gelato {
namespace {

// A task is destroyed once it has run, so a source and the factors that it has read go with its last task.
void run_in_parallel(std::vector<std::function<void()>> tasks) {
  std::atomic<size_t> next = 0;
  at::parallel_for(0, at::get_num_threads(), 1, [&](int64_t /*begin*/, int64_t /*end*/) {
    const c10::InferenceMode inference;
    for (size_t i = next++; i < tasks.size(); i = next++) std::exchange(tasks[i], nullptr)();
    Staging::release();
  });
}

}  // namespace

std::vector<int64_t> stacked_shape(const std::vector<WeightView>& views) {
  std::vector<int64_t> shape = views.front().sizes();
  shape.front() = 0;
  for (const WeightView& view : views) shape.front() += view.size(0);
  return shape;
}

Checkpoint::Checkpoint(const std::vector<StoredTensor>& tensors) {
  for (const StoredTensor& tensor : tensors) {
    const WeightView view(std::make_shared<TensorSource>(tensor, files_));
    views_.emplace(tensor.name, tensor.transposed ? view.t() : view);
    unused_.insert(tensor.name);
  }
}

WeightView Checkpoint::view(const std::string& name) {
  TORCH_CHECK(has(name), "the checkpoint has no tensor ", name);
  unused_.erase(name);
  return views_.at(name);
}

void Checkpoint::copy_later(const at::Tensor& target, const WeightView& view) {
  const int64_t rows = view.size(0);
  TORCH_CHECK(target.size(0) == rows, "cannot load ", rows, " rows as ", target.sizes());
  const int64_t step = std::max<int64_t>(1, kReadElements * rows / view.numel());
  for (int64_t row = 0; row < rows; row += step) {
    const int64_t count = std::min(step, rows - row);
    copies_.emplace_back([=] { view.narrow(0, row, count).copy_to(target.narrow(0, row, count)); });
  }
  bytes_ += static_cast<int64_t>(target.nbytes());
}

void Checkpoint::read_later(std::vector<WeightView> views, at::ScalarType dtype,
                            std::function<void(const at::Tensor&)> use) {
  for (const WeightView& view : views) bytes_ += view.numel() * static_cast<int64_t>(c10::elementSize(dtype));
  copies_.emplace_back([views = std::move(views), dtype, use = std::move(use)] {
    if (views.size() == 1) {
      views.front().read(dtype, use);
      return;
    }
    const Staging stacked(stacked_shape(views), dtype);
    int64_t row = 0;
    for (const WeightView& view : views) {
      view.copy_to(stacked.values().narrow(0, row, view.size(0)));
      row += view.size(0);
    }
    use(stacked.values());
  });
}

int64_t Checkpoint::finish() {
  TORCH_CHECK(unused_.empty(), "no layer uses the tensor ", *unused_.begin());
  views_.clear();
  run_in_parallel(std::exchange(copies_, {}));
  return bytes_;
}

}  // namespace gelato
