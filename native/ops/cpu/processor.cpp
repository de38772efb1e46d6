#include "ops/cpu/cpu_ops.h"

#ifdef GELATO_AMX
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace gelato::ops::cpu {
#ifdef GELATO_AMX
namespace {

// Linux lends AMX's registers only to a process that asks for them.
bool claim_amx() {
  constexpr unsigned kBfloat16AndTiles = (1U << 22) | (1U << 24);
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  unsigned unused = 0;
  unsigned features = 0;
  return __get_cpuid_count(7, 0, &unused, &unused, &unused, &features) != 0 &&
         (features & kBfloat16AndTiles) == kBfloat16AndTiles &&
         syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}

}  // namespace
#endif

std::vector<const Kernels*> supported_kernels([[maybe_unused]] at::ScalarType dtype) {
  std::vector<const Kernels*> sets;
#ifdef __x86_64__
  // NOLINTBEGIN(readability-implicit-bool-conversion): it gives an int under GCC and a bool under clang
  const bool avx512 =
      __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl");
#ifdef GELATO_AMX
  if (avx512 && dtype == at::kBFloat16 && claim_amx()) sets.push_back(&kAmx);
#endif
  if (avx512 && dtype == at::kBFloat16 && __builtin_cpu_supports("avx512bf16")) sets.push_back(&kAvx512Bf16);
  if (avx512) sets.push_back(&kAvx512);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) sets.push_back(&kAvx2);
  // NOLINTEND(readability-implicit-bool-conversion)
#endif
  if (sets.empty()) sets.push_back(&kPortable);
  return sets;
}

}  // namespace gelato::ops::cpu
