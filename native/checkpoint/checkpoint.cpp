#include "checkpoint/checkpoint.h"

#include <ATen/Parallel.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/from_blob.h>
#include <c10/core/InferenceMode.h>
#include <c10/util/accumulate.h>

#include <atomic>
#include <utility>

#include "ops/device.h"

namespace gelato {
namespace {

constexpr int64_t kRandomElements = int64_t{8} << 20;
constexpr double kRandomDeviation = 0.02;

void run_in_parallel(size_t tasks, const std::function<void(size_t)>& run) {
  std::atomic<size_t> next = 0;
  at::parallel_for(0, at::get_num_threads(), 1, [&](int64_t /*begin*/, int64_t /*end*/) {
    const c10::InferenceMode inference;
    for (size_t task = next++; task < tasks; task = next++) run(task);
  });
}

void deliver_random(TensorSource& source, at::Device device) {
  const double mean = source.shape().size() == 1 ? 1 : 0;  // norm weights near zero would silence a layer
  for (const Box& box : Box::whole(source.shape()).split(kRandomElements)) {
    source.deliver(box, at::empty(box.shape, at::device(device).dtype(source.dtype())).normal_(mean, kRandomDeviation));
  }
}

}  // namespace

Checkpoint::Checkpoint(const std::vector<StoredTensor>& tensors, WeightMemory& memory, at::Device device)
    : memory_(&memory), device_(device) {
  for (const StoredTensor& tensor : tensors) {
    const WeightView view(sources_.emplace_back(std::make_shared<TensorSource>(tensor, files_, device)));
    views_.emplace(tensor.name, tensor.transposed ? view.t() : view);
    unused_.insert(tensor.name);
  }
}

WeightView Checkpoint::view(const std::string& name) {
  TORCH_CHECK(has(name), "the checkpoint has no tensor ", name);
  unused_.erase(name);
  return views_.at(name);
}

void Checkpoint::subscribe(const WeightView& view, at::ScalarType dtype, TensorSource::Sink sink) {
  view.subscribe(std::move(sink));
  bytes_ += view.numel() * static_cast<int64_t>(c10::elementSize(dtype));
}

std::vector<Checksum> Checkpoint::run(const LoadRound& round, const SharedBuffer& buffer) {
  std::vector<Checksum> sums(round.checksums ? round.reads.size() : 0);
  // The slabs go first, so that a GPU copies them while the threads read.
  run_in_parallel(round.slabs.size() + round.reads.size(), [&](size_t task) {
    if (task < round.slabs.size()) {
      const auto& [tensor, box, at] = round.slabs[task];
      TensorSource& source = *sources_.at(tensor);
      const at::ScalarType dtype = source.stored().values.dtype;
      const int64_t bytes = c10::multiply_integers(box.shape) * static_cast<int64_t>(c10::elementSize(dtype));
      source.deliver(box, at::from_blob(buffer.part(at, bytes).data(), box.shape, dtype));
      return;
    }
    const size_t index = task - round.slabs.size();
    const FileRead& read = round.reads[index];
    const std::span<std::byte> bytes = buffer.part(read.at, read.bytes);
    files_.read(read.file, read.offset, bytes);
    if (round.checksums) sums[index] = checksum_of(bytes, read.used_bytes);
  });
  ops::synchronize(device_);  // the next round overwrites these slabs
  return sums;
}

int64_t Checkpoint::finish() {
  TORCH_CHECK(unused_.empty(), "no layer uses the tensor ", *unused_.begin());
  run_in_parallel(sources_.size(), [&](size_t index) {
    TensorSource& source = *sources_[index];
    if (source.stored().values.pieces.empty()) deliver_random(source, device_);
    TORCH_CHECK(source.is_complete(), "the pieces of ", source.stored().name, " do not tile it");
  });
  views_.clear();
  sources_.clear();
  // A task goes once it has run, with whatever it alone still holds.
  for (std::function<void()>& task : last_tasks_) std::exchange(task, nullptr)();
  return bytes_;
}

}  // namespace gelato
