#include "ops/kernels/hopper_attention.h"

#include <c10/util/StringUtil.h>

#include <array>
#include <cmath>
#include <map>
#include <numbers>

#include "ops/cuda/cuda_ops.h"
#include "ops/cuda/module.h"
#include "ops/operands.h"

namespace gelato::ops::cuda {
namespace {

using kernels::HopperAttention;

struct Tiling {
  int groups;
  int keys;
};

// By head size: as many warpgroups, and then as many keys, as the registers hold.
const std::map<int64_t, Tiling>& tilings() {
  static const std::map<int64_t, Tiling> kTilings{{64, {.groups = 3, .keys = 128}},
                                                  {72, {.groups = 3, .keys = 128}},
                                                  {80, {.groups = 3, .keys = 112}},
                                                  {128, {.groups = 2, .keys = 128}},
                                                  {256, {.groups = 2, .keys = 80}}};
  return kTilings;
}

// A function for one tensor-core instruction, [64, 16] × [16, columns]. It names each of its sums, so it is written out
// for the width at hand.
std::string multiply_function(int64_t columns, bool from_registers) {
  std::string sums;
  std::string bound;
  const int64_t count = columns / 2;
  for (int64_t i = 0; i < count; ++i) {
    sums += c10::str(i > 0 ? ", %" : "%", i);
    bound += c10::str(i > 0 ? ", " : "", "\"+f\"(sums[", i, "])");
  }
  const auto operand = [&](int index) { return c10::str("%", count + index); };
  const std::string head = c10::str("__device__ __forceinline__ void multiply(float (&sums)[", count, "], ");
  const std::string instruction =
      c10::str("wgmma.mma_async.sync.aligned.m64n", columns, "k16.f32.bf16.bf16 {", sums, "}, ");
  if (from_registers) {  // the right operand is transposed
    return c10::str(head, "const unsigned* left, long right) { asm volatile(\"", instruction, "{", operand(0), ", ",
                    operand(1), ", ", operand(2), ", ", operand(3), "}, ", operand(4), ", 1, 1, 1, 1;\" : ", bound,
                    R"( : "r"(left[0]), "r"(left[1]), "r"(left[2]), "r"(left[3]), "l"(right)); })", "\n");
  }
  return c10::str(head, "long left, long right, int adds) { asm volatile(\"{ .reg .pred adds; setp.ne.b32 adds, ",
                  operand(2), ", 0; ", instruction, operand(0), ", ", operand(1), ", adds, 1, 1, 0, 0; }\" : ", bound,
                  R"( : "l"(left), "l"(right), "r"(adds)); })", "\n");
}

kernels::TensorMap map_of(const at::Tensor& heads, uint32_t rows) {
  static const auto kEncode = GELATO_DRIVER(cuTensorMapEncodeTiled);
  TORCH_CHECK(heads.scalar_type() == at::kBFloat16 && heads.stride(2) == 1, "it needs dense heads of bfloat16");
  const auto wide = [](int64_t value) { return static_cast<cuuint64_t>(value); };
  const std::array sizes{wide(heads.size(2)), wide(heads.size(1)), wide(heads.size(0))};
  const std::array strides{wide(heads.stride(1) * 2), wide(heads.stride(0) * 2)};
  const std::array<uint32_t, 3> box{HopperAttention::kPanel, 1, rows};
  const std::array<uint32_t, 3> steps{1, 1, 1};
  kernels::TensorMap map{};
  check(kEncode(reinterpret_cast<CUtensorMap*>(&map), CU_TENSOR_MAP_DATA_TYPE_BFLOAT16, sizes.size(), heads.data_ptr(),
                sizes.data(), strides.data(), box.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE,
                CU_TENSOR_MAP_SWIZZLE_128B, CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE));
  return map;
}

void attend_on_hopper(const at::Tensor& queries, const at::Tensor& keys, const at::Tensor& values, bool causal,
                      const Attended& into) {
  static std::map<std::pair<int64_t, bool>, Module> modules;
  const int64_t size = queries.size(2);
  if (!modules.contains({size, causal}))
    modules.emplace(std::pair{size, causal}, compile_hopper_attention(size, causal));
  const auto [groups, tile_keys] = tilings().at(size);
  const int rows = groups * HopperAttention::kGroupRows;
  HopperAttention work{.queries = map_of(queries, rows),
                       .keys = map_of(keys, tile_keys),
                       .values = map_of(values, tile_keys),
                       .output = static_cast<kernels::Bfloat16*>(fused::address(into.values)),
                       .log_sum_exp = into.log_sum_exp.mutable_data_ptr<float>(),
                       .rows = static_cast<int>(queries.size(0)),
                       .key_count = static_cast<int>(keys.size(0)),
                       .heads = static_cast<int>(queries.size(1)),
                       .heads_per_key = static_cast<int>(queries.size(1) / keys.size(1)),
                       .scale = static_cast<float>(std::numbers::log2e / std::sqrt(size))};
  const int64_t row_bytes = kernels::divide_up(size, HopperAttention::kPanel) * HopperAttention::kPanel * 2;
  const int64_t bytes =
      (row_bytes * (rows + (2 * HopperAttention::kStages * tile_keys))) + HopperAttention::kBarrierBytes;
  const Grid grid{.blocks = kernels::divide_up(work.rows, rows) * work.heads,
                  .threads = (groups + 1) * HopperAttention::kGroupThreads};
  modules.at({size, causal}).launch("attend", grid, &work, static_cast<int>(bytes));
}

}  // namespace

std::string compile_hopper_attention(int64_t head_size, bool causal) {
  const auto [groups, keys] = tilings().at(head_size);
  return compile(c10::str("constexpr int kHeadSize = ", head_size, ", kGroups = ", groups, ", kKeys = ", keys,
                          ";\nconstexpr bool kCausal = ", causal, ";\n", multiply_function(keys, false),
                          multiply_function(head_size, true), "#include \"ops/kernels/hopper_attention.cu\"\n"),
                 "sm_90a");
}

DenseKernel hopper_attention() {
  DenseKernel kernel{
      .name = "our Hopper kernel", .attend = attend_on_hopper, .least_prefix = 512, .least_patches = 1024};
  for (const auto& [size, tiling] : tilings()) kernel.head_sizes.insert(size);
  return kernel;
}

}  // namespace gelato::ops::cuda
