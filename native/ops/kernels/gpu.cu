// The part of the kernels that only a GPU can run: its instructions, and the entry points. test/native emulates them.
#include "ops/kernels/delta_chunks.h"
#include "ops/kernels/grouped_matmul.h"
#include "ops/kernels/rows.h"

namespace gelato::kernels {

struct GpuThread {
  GELATO_DEVICE int block() const { return static_cast<int>(blockIdx.x); }
  GELATO_DEVICE int index() const { return static_cast<int>(threadIdx.x); }
  GELATO_DEVICE void sync() const { __syncthreads(); }
  GELATO_DEVICE float exchange(float value, int distance) const { return __shfl_xor_sync(~0U, value, distance); }

  // 16 bytes to shared memory, or zeros.
  GELATO_DEVICE void copy_async(Bfloat16* to, const Bfloat16* from, bool present) const {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(from),
                 "r"(present ? 16 : 0)
                 : "memory");
  }
  GELATO_DEVICE void commit_copies() const { asm volatile("cp.async.commit_group;" ::: "memory"); }
  template <int kStillPending>
  GELATO_DEVICE void await_copies() const {
    asm volatile("cp.async.wait_group %0;" ::"n"(kStillPending) : "memory");
  }

  // Four 8 × 8 matrices, whose 32 rows the lanes point at.
  template <bool kTransposed>
  GELATO_DEVICE void load_matrices(const Bfloat16* row, unsigned (&out)[4]) const {
    if constexpr (kTransposed) {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
                   : "r"(shared_address(row))
                   : "memory");
    } else {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                   : "=r"(out[0]), "=r"(out[1]), "=r"(out[2]), "=r"(out[3])
                   : "r"(shared_address(row))
                   : "memory");
    }
  }

  // [16, 16] × [16, 8], added to `sums`.
  GELATO_DEVICE void multiply_add(const unsigned (&a)[4], unsigned b0, unsigned b1, float (&sums)[4]) const {
    asm volatile(
        "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, "
        "{%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
  }

  static GELATO_DEVICE unsigned shared_address(const void* pointer) {
    return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
  }
};

// A block of kMostLanes leaves a thread 64 registers, which is too few for some.
template <typename Kernel>
constexpr int kLanesAtMost = kMostLanes;
template <>
constexpr int kLanesAtMost<DeltaSteps> = DeltaSteps::kMostColumns;

#define GELATO_ROW_ENTRY(Kernel, T)                                                                      \
  extern "C" __global__ void __launch_bounds__(kLanesAtMost<Kernel>) Kernel##_##T(const Kernel kernel) { \
    __shared__ float shared[kMostLanes / kWarp];                                                         \
    run_in_teams<T>(kernel, GpuThread{}, shared);                                                        \
  }
#define GELATO_ROW_ENTRIES(Kernel) GELATO_ROW_ENTRY(Kernel, float) GELATO_ROW_ENTRY(Kernel, Bfloat16)
GELATO_ROW_KERNELS(GELATO_ROW_ENTRIES)

extern "C" __global__ void __launch_bounds__(GroupedMatmul::kThreads, 2)
    GroupedMatmul_Bfloat16(const GroupedMatmul kernel) {
  __shared__ __align__(128) Bfloat16 shared[GroupedMatmul::kSharedValues];
  kernel.run(GpuThread{}, shared);
}

#define GELATO_CHUNK_ENTRY(Kernel)                                                                        \
  extern "C" __global__ void __launch_bounds__(Kernel::kThreads) Kernel##_Bfloat16(const Kernel kernel) { \
    __shared__ Kernel::Shared shared;                                                                     \
    kernel.run(GpuThread{}, shared);                                                                      \
  }
GELATO_CHUNK_ENTRY(DeltaPrepare)
GELATO_CHUNK_ENTRY(DeltaScan)

}  // namespace gelato::kernels
