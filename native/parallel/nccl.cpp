#ifdef GELATO_CUDA
#define USE_C10D_NCCL
// libtorch 2.14 has both backends, and 2.16 only the rewritten one. The first has had years of use, so it is preferred.
#if __has_include(<torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>)
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>
using NcclBackend = c10d::ProcessGroupNCCL;
#else
#include <torch/csrc/distributed/c10d/nccl2/ProcessGroupNCCL.hpp>
using NcclBackend = c10d::nccl2::ProcessGroupNCCL;
#endif
#endif

#include "parallel/backends.h"

namespace gelato {

c10::intrusive_ptr<c10d::Backend> make_nccl([[maybe_unused]] const c10::intrusive_ptr<c10d::Store>& store,
                                            [[maybe_unused]] int rank, [[maybe_unused]] int size,
                                            [[maybe_unused]] at::Device device) {
#ifdef GELATO_CUDA
  const auto options = NcclBackend::Options::create();
  options->timeout = kPeerTimeout;
  c10::intrusive_ptr<c10d::Backend> backend = c10::make_intrusive<NcclBackend>(store, rank, size, options);
  backend->setBoundDeviceId(device);  // the rewritten backend makes its communicator here
  return backend;
#else
  TORCH_CHECK(false, "this libtorch was built without NCCL");
#endif
}

}  // namespace gelato
