#include "parallel/group.h"

#include <ATen/ops/zeros.h>

#define USE_C10D_GLOO
#include <chrono>
#include <torch/csrc/distributed/c10d/FileStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>
#include <vector>

#ifdef GELATO_CUDA
#define USE_C10D_NCCL
#include <nccl.h>
#include <torch/csrc/cuda/nccl.h>
// libtorch 2.14 has both backends, and 2.16 only the rewritten one. The first has had years of use, so it is preferred.
#if __has_include(<torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>)
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>
using NcclBackend = c10d::ProcessGroupNCCL;
#else
#include <torch/csrc/distributed/c10d/nccl2/ProcessGroupNCCL.hpp>
using NcclBackend = c10d::nccl2::ProcessGroupNCCL;
#endif
#endif

namespace gelato {
namespace {

// Longer than any wait for a peer that is only slow. The coordinator ends a group whose rank is dead or hung.
constexpr std::chrono::hours kPeerTimeout{6};

c10::intrusive_ptr<c10d::Backend> make_backend(const Membership& membership, at::Device device) {
  // A file, so that nothing listens for the rendezvous.
  const auto store = c10::make_intrusive<c10d::FileStore>(membership.meeting_file, membership.size);
#ifdef GELATO_CUDA
  if (device.is_cuda()) {
    // The options hold NCCL's configuration, which grows from one version to the next.
    const uint64_t needed = torch::cuda::nccl::version();
    const std::pair<uint64_t, uint64_t> version{needed >> 32, (needed >> 16) & 0xffff};
    TORCH_CHECK(version <= decltype(version)(NCCL_MAJOR, NCCL_MINOR), "the engine was built with the nccl.h of NCCL ",
                NCCL_MAJOR, ".", NCCL_MINOR, ", but libtorch has ", version.first, ".", version.second,
                ". Set NCCL_HOME to a folder with that version's include/nccl.h");
    const auto options = NcclBackend::Options::create();
    options->timeout = kPeerTimeout;
    c10::intrusive_ptr<c10d::Backend> backend =
        c10::make_intrusive<NcclBackend>(store, membership.rank, membership.size, options);
    backend->setBoundDeviceId(device);  // the rewritten backend makes its communicator here
    return backend;
  }
#endif
  TORCH_CHECK(device.is_cpu(), "this libtorch was built without NCCL");
  const auto options = c10d::ProcessGroupGloo::Options::create(kPeerTimeout);
  options->devices.push_back(c10d::ProcessGroupGloo::createDeviceForHostname("127.0.0.1"));
  return c10::make_intrusive<c10d::ProcessGroupGloo>(store, membership.rank, membership.size, options);
}

class ProcessGroup : public Group {
 public:
  ProcessGroup(const Membership& membership, at::Device device)
      : Group(membership.rank, membership.size), backend_(make_backend(membership, device)) {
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
