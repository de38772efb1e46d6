#include "parallel/group.h"

#include <ATen/ops/zeros.h>

#include <torch/csrc/distributed/c10d/FileStore.hpp>
#include <vector>

#include "parallel/backends.h"

namespace gelato {
namespace {

class ProcessGroup : public Group {
 public:
  ProcessGroup(const Membership& membership, at::Device device) : Group(membership.rank, membership.size) {
    // A file, so that nothing listens for the rendezvous.
    const auto store = c10::make_intrusive<c10d::FileStore>(membership.meeting_file, membership.size);
    backend_ = device.is_cuda() ? make_nccl(store, membership.rank, membership.size, device)
                                : make_gloo(store, membership.rank, membership.size);
    ProcessGroup::sum(at::zeros({1}, device));  // NCCL has connected, and taken its memory, after one call
  }

  // Synchronous calls run on the caller's CUDA stream, so neither blocks the host.
  void sum(const at::Tensor& tensor) const override {
    std::vector<at::Tensor> tensors{tensor};
    c10d::AllreduceOptions options;
    options.asyncOp = false;
    finish(backend_->allreduce(tensors, options));
  }

  void broadcast(const at::Tensor& tensor, int64_t from) const override {
    std::vector<at::Tensor> tensors{tensor};
    c10d::BroadcastOptions options;
    options.rootRank = from;
    options.asyncOp = false;
    finish(backend_->broadcast(tensors, options));
  }

 private:
  static void finish(const c10::intrusive_ptr<c10d::Work>& work) {
    if (work) work->wait();  // NCCL returns none for a synchronous call
  }

  c10::intrusive_ptr<c10d::Backend> backend_;
};

}  // namespace

std::unique_ptr<Group> join_group(const Membership& membership, at::Device device) {
  if (membership.size == 1) return std::make_unique<Group>();
  return std::make_unique<ProcessGroup>(membership, device);
}

}  // namespace gelato
