#ifdef GELATO_CUDA
#define USE_C10D_NCCL
#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>
#endif

#include "parallel/backends.h"

namespace gelato {

c10::intrusive_ptr<c10d::Backend> make_nccl([[maybe_unused]] const c10::intrusive_ptr<c10d::Store>& store,
                                            [[maybe_unused]] int rank, [[maybe_unused]] int size) {
#ifdef GELATO_CUDA
  const auto options = c10d::ProcessGroupNCCL::Options::create();
  options->timeout = kPeerTimeout;
  return c10::make_intrusive<c10d::ProcessGroupNCCL>(store, rank, size, options);
#else
  TORCH_CHECK(false, "this libtorch was built without NCCL");
#endif
}

}  // namespace gelato
