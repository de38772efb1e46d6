#include <ATen/cuda/CUDAGraph.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/CUDAFunctions.h>
#include <c10/cuda/CUDAGuard.h>

#include <memory>

#include "ops/cuda/cuda_ops.h"
#include "ops/kernel_log.h"

namespace gelato::ops::cuda {

// A capture that fails cannot be cleanly undone, so the error ends the rank, which restarts without graphs.
Ops::Work record_graph(const Ops::Work& work) {
  static const c10::cuda::CUDAStream kStream = c10::cuda::getStreamFromPool();  // the default one cannot be captured
  // Only one is replayed at a time, so all share their memory. A pool goes with its last graph.
  static std::weak_ptr<at::cuda::CUDAGraph> latest;
  const auto sibling = latest.lock();
  const auto graph = std::make_shared<at::cuda::CUDAGraph>();
  at::Tensor output;
  c10::cuda::device_synchronize();
  {
    const c10::cuda::CUDAStreamGuard on_stream(kStream);
    work();                                         // libraries allocate their workspace for this stream
    c10::cuda::CUDACachingAllocator::emptyCache();  // it cannot during the capture, however short of memory
    graph->capture_begin(sibling ? sibling->pool() : c10::MempoolId_t{0, 0}, cudaStreamCaptureModeThreadLocal);
    output = work();
    graph->capture_end();
  }
  c10::cuda::device_synchronize();
  latest = graph;
  return [graph, output] {
    kernel_log::ran("decode_step", "CUDA graph");
    graph->replay();
    return output;
  };
}

}  // namespace gelato::ops::cuda
