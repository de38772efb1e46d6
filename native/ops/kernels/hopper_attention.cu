// Flash attention over one long sequence, on Hopper's asynchronous tensor cores. One thread copies tiles of keys and
// values to shared memory, and each warpgroup takes 64 queries through them. The warpgroups take turns to multiply, so
// that one's softmax runs beside another's matmuls.
//
// ops/cuda/hopper_attention.cpp first defines kHeadSize, kGroups, kKeys (of a tile), kCausal, and the two `multiply`.
#include "ops/kernels/hopper_attention.h"

namespace gelato::kernels {

constexpr int kPanel = HopperAttention::kPanel;
constexpr int kStages = HopperAttention::kStages;
constexpr int kGroupRows = HopperAttention::kGroupRows;
constexpr int kGroupThreads = HopperAttention::kGroupThreads;
constexpr int kRowBytes = kPanel * sizeof(Bfloat16);
constexpr int kPanels = (kHeadSize + kPanel - 1) / kPanel;
constexpr int kRows = kGroups * kGroupRows;
constexpr int kTileBytes = kPanels * kKeys * kRowBytes;
constexpr int kStep = 16;  // the depth of one multiplication
// The softmax keeps its old maximum until a score exceeds it by so many powers of two, which spares most rescaling.
constexpr float kSlack = 8;

struct Barrier {
  unsigned address;

  GELATO_DEVICE void expect(int arrivals) const {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address), "r"(arrivals));
  }
  GELATO_DEVICE void arrive() const {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address) : "memory");
  }
  // Until its phase of this number has ended.
  GELATO_DEVICE void await(unsigned phase) const {
    asm volatile(
        "{ .reg .pred done; again: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; @!done bra again; }" ::"r"(
            address),
        "r"(phase & 1)
        : "memory");
  }
};

// Copies `rows` rows of one head, and ends the barrier's phase once they have come.
GELATO_DEVICE void copy_in(const TensorMap& from, int head, int first_row, int rows, unsigned to, Barrier filled) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(filled.address),
               "r"(kPanels * rows * kRowBytes)
               : "memory");
  GELATO_UNROLL
  for (int panel = 0; panel < kPanels; ++panel) {
    asm volatile(
        "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%3, %4, %5}], [%2];" ::
            "r"(to + (panel * rows * kRowBytes)),
        "l"(&from), "r"(filled.address), "r"(panel * kPanel), "r"(head), "r"(first_row)
        : "memory");
  }
}

// The tiles of the keys or of the values, which take turns in kStages places.
struct Ring {
  static constexpr int kBarrierBytes = 16 * kStages;

  unsigned tiles;
  unsigned barriers;

  GELATO_DEVICE unsigned at(unsigned tile) const { return tiles + (tile % kStages * kTileBytes); }
  GELATO_DEVICE Barrier filled(unsigned tile) const { return {barriers + (8 * (tile % kStages))}; }
  GELATO_DEVICE Barrier freed(unsigned tile) const { return {barriers + (8 * (kStages + (tile % kStages)))}; }

  GELATO_DEVICE void fill(const TensorMap& from, int head, unsigned tile) const {
    freed(tile).await((tile / kStages) + 1);  // the phase before the first counts as ended
    copy_in(from, head, tile * kKeys, kKeys, at(tile), filled(tile));
  }
  GELATO_DEVICE void await(unsigned tile) const { filled(tile).await(tile / kStages); }
  GELATO_DEVICE void release(unsigned tile) const {
    if (threadIdx.x % 32 == 0) freed(tile).arrive();
  }
};

// Describes an operand in shared memory: its start, the bytes between its panels and between its groups of eight rows,
// each in units of 16, and the swizzle of 128 bytes.
GELATO_DEVICE Index operand_at(unsigned address, int panel_bytes) {
  return (Index{1} << 62) | (Index{8 * kRowBytes >> 4} << 32) | (panel_bytes >> 4 << 16) | ((address & 0x3ffff) >> 4);
}

// The compiler must not move any use of these registers across this point, since the tensor cores may have them.
template <int kCount>
GELATO_DEVICE void settle(float (&registers)[kCount]) {
  GELATO_UNROLL
  for (int i = 0; i < kCount; ++i) asm volatile("" : "+f"(registers[i])::"memory");
}
template <int kCount>
GELATO_DEVICE void settle(unsigned (&registers)[kCount]) {
  GELATO_UNROLL
  for (int i = 0; i < kCount; ++i) asm volatile("" : "+r"(registers[i])::"memory");
}

GELATO_DEVICE void begin_matmul() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
GELATO_DEVICE void end_matmul() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }
template <int kStillRunning>
GELATO_DEVICE void await_matmuls() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(kStillRunning) : "memory");
}

GELATO_DEVICE void await_turn(int group) { asm volatile("bar.sync %0, 256;" ::"r"(1 + group) : "memory"); }
GELATO_DEVICE void give_turn(int group) { asm volatile("bar.arrive %0, 256;" ::"r"(1 + group) : "memory"); }

GELATO_DEVICE float power_of_two(float exponent) {
  float power;
  asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(power) : "f"(exponent));
  return power;
}

// A thread's part of two rows, eight apart. Of every eight columns it has two: register i is of row i / 2 % 2.
struct RowPair {
  int row;
  float scores[kKeys / 2];
  unsigned weights[kKeys / 4];
  float sums[kHeadSize / 2] = {};
  float most[2] = {-1e30F, -1e30F};
  float total[2] = {};
  float shrink[2];
  bool has_shrunk;

  GELATO_DEVICE void start_scores(unsigned queries, unsigned keys) {
    const Index left = operand_at(queries, 16);
    const Index right = operand_at(keys, 16);
    begin_matmul();
    GELATO_UNROLL
    for (int at = 0; at < kHeadSize; at += kStep) {
      const auto offset = [&](int rows) { return ((at / kPanel * rows * kRowBytes) + (at % kPanel * 2)) >> 4; };
      multiply(scores, left + offset(kRows), right + offset(kKeys), at > 0);
    }
    end_matmul();
  }

  GELATO_DEVICE void start_sums(unsigned values) {
    const Index right = operand_at(values, kKeys * kRowBytes);
    settle(sums);
    settle(weights);
    begin_matmul();
    GELATO_UNROLL
    for (int step = 0; step < kKeys / kStep; ++step)
      multiply(sums, &weights[4 * step], right + (step * kStep * kRowBytes >> 4));
    end_matmul();
  }

  GELATO_DEVICE void mask(const HopperAttention& work, int tile) {
    GELATO_UNROLL
    for (int half = 0; half < 2; ++half) {
      const int end = kCausal ? min(work.key_count, row + (8 * half) + 1 + work.key_count - work.rows) : work.key_count;
      const int visible = end - (tile * kKeys) - (2 * static_cast<int>(threadIdx.x % 4));
      GELATO_UNROLL
      for (int i = 0; i < kKeys / 4; ++i) {
        if ((i / 2 * 8) + (i % 2) >= visible) scores[(i / 2 * 4) + (2 * half) + (i % 2)] = -infinity();
      }
    }
  }

  GELATO_DEVICE void exponentiate(float scale) {
    float largest[2];
    GELATO_UNROLL
    for (int half = 0; half < 2; ++half) {
      float even = scores[2 * half];
      float odd = scores[(2 * half) + 1];
      GELATO_UNROLL
      for (int i = (2 * half) + 4; i < kKeys / 2; i += 4) {
        even = fmaxf(even, scores[i]);
        odd = fmaxf(odd, scores[i + 1]);
      }
      largest[half] = fmaxf(even, odd) * scale;
    }
    has_shrunk = __any_sync(~0U, largest[0] > most[0] + kSlack || largest[1] > most[1] + kSlack);
    if (has_shrunk) {
      GELATO_UNROLL
      for (int half = 0; half < 2; ++half) {
        float next = fmaxf(largest[half], __shfl_xor_sync(~0U, largest[half], 1));
        next = fmaxf(fmaxf(next, most[half]), __shfl_xor_sync(~0U, next, 2));
        shrink[half] = power_of_two(most[half] - next);
        most[half] = next;
        total[half] *= shrink[half];
      }
    }
    GELATO_UNROLL
    for (int i = 0; i < kKeys / 2; ++i) {
      scores[i] = power_of_two(fmaf(scores[i], scale, -most[i / 2 % 2]));
      total[i / 2 % 2] += scores[i];
    }
  }

  GELATO_DEVICE void rescale() {
    settle(sums);
    if (!has_shrunk) return;
    GELATO_UNROLL
    for (int i = 0; i < kHeadSize / 2; ++i) sums[i] *= shrink[i / 2 % 2];
  }

  GELATO_DEVICE void round_weights() {
    GELATO_UNROLL
    for (int i = 0; i < kKeys / 4; ++i) weights[i] = pair_of(scores[2 * i], scores[(2 * i) + 1]);
  }

  GELATO_DEVICE void store(const HopperAttention& work, int head) {
    settle(sums);
    GELATO_UNROLL
    for (int half = 0; half < 2; ++half) {
      total[half] += __shfl_xor_sync(~0U, total[half], 1);
      total[half] += __shfl_xor_sync(~0U, total[half], 2);
      if (row + (8 * half) >= work.rows) continue;
      const Index at = (static_cast<Index>(row + (8 * half)) * work.heads) + head;
      const float share = 1 / total[half];
      unsigned* pairs = reinterpret_cast<unsigned*>(work.output + (at * kHeadSize)) + (threadIdx.x % 4);
      GELATO_UNROLL
      for (int i = 0; i < kHeadSize / 2; i += 4)
        pairs[i] = pair_of(sums[i + (2 * half)] * share, sums[i + (2 * half) + 1] * share);
      if (kCausal && threadIdx.x % 4 == 0) work.log_sum_exp[at] = (most[half] + __log2f(total[half])) * 0.69314718F;
    }
  }
};

extern "C" __global__ void __launch_bounds__(kGroupThreads*(kGroups + 1), 1)
    attend(const __grid_constant__ HopperAttention work) {
  extern __shared__ __align__(1024) char shared[];
  const auto queries = static_cast<unsigned>(__cvta_generic_to_shared(shared));
  const unsigned first_tile = queries + (kPanels * kRows * kRowBytes);
  const unsigned barriers = first_tile + (2 * kStages * kTileBytes);
  const Ring keys{first_tile, barriers};
  const Ring values{first_tile + (kStages * kTileBytes), barriers + Ring::kBarrierBytes};
  const Barrier queries_filled{barriers + (2 * Ring::kBarrierBytes)};

  // Causal blocks start with the longest. The others go head by head, so that its keys stay in the cache.
  const int blocks = (work.rows + kRows - 1) / kRows;
  const int head = kCausal ? blockIdx.x % work.heads : blockIdx.x / blocks;
  const int first_row = kRows * (kCausal ? blocks - 1 - (blockIdx.x / work.heads) : blockIdx.x % blocks);
  const int seen_by_all = kCausal ? first_row + 1 + work.key_count - work.rows : work.key_count;
  const int tiles = (min(work.key_count, seen_by_all + kRows - 1) + kKeys - 1) / kKeys;

  if (threadIdx.x == 0) {
    for (int stage = 0; stage < kStages; ++stage) {
      keys.filled(stage).expect(1);
      values.filled(stage).expect(1);
      keys.freed(stage).expect(4 * kGroups);  // one for each warp
      values.freed(stage).expect(4 * kGroups);
    }
    queries_filled.expect(1);
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  }
  __syncthreads();

  const int group = __shfl_sync(~0U, threadIdx.x / kGroupThreads, 0) - 1;
  if (group < 0) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 24;");
    if (threadIdx.x != 0) return;
    copy_in(work.queries, head, first_row, kRows, queries, queries_filled);
    for (int tile = 0; tile < tiles; ++tile) {
      keys.fill(work.keys, head / work.heads_per_key, tile);
      values.fill(work.values, head / work.heads_per_key, tile);
    }
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kGroups == 2 ? 240 : 160));
    const unsigned own_queries = queries + (group * kGroupRows * kRowBytes);
    const int next_group = group + 1 == kGroups ? 0 : group + 1;
    RowPair rows;
    rows.row = first_row + (group * kGroupRows) + (threadIdx.x / 32 % 4 * 16) + (threadIdx.x % 32 / 4);

    // A tile's softmax runs while the tensor cores sum the tile before.
    const auto take = [&](int tile, bool masked) {
      keys.await(tile);
      await_turn(group);
      rows.start_scores(own_queries, keys.at(tile));
      rows.start_sums(values.at(tile - 1));
      give_turn(next_group);
      await_matmuls<1>();
      keys.release(tile);
      settle(rows.scores);
      if (masked) rows.mask(work, tile);
      rows.exponentiate(work.scale);
      settle(rows.scores);
      values.await(tile);  // here, since the assembler would otherwise move the next wait up before the softmax
      await_matmuls<0>();
      values.release(tile - 1);
      rows.rescale();
      rows.round_weights();
    };
    if (next_group == 0) give_turn(0);
    queries_filled.await(0);
    keys.await(0);
    rows.start_scores(own_queries, keys.at(0));
    await_matmuls<0>();
    keys.release(0);
    settle(rows.scores);
    rows.mask(work, 0);
    rows.exponentiate(work.scale);
    rows.round_weights();
    values.await(0);
    int tile = 1;
#pragma unroll 1
    for (; tile < seen_by_all / kKeys; ++tile) take(tile, false);
#pragma unroll 1
    for (; tile < tiles; ++tile) take(tile, true);
    rows.start_sums(values.at(tiles - 1));
    await_matmuls<0>();
    rows.store(work, head);
  }
}

}  // namespace gelato::kernels
