#include "ops/cpu/simd/table.h"

namespace gelato::ops::cpu {
namespace {

// In assembly, because GCC's intrinsics do not tell the optimiser which memory they read.
struct Amx {
  static constexpr int kLanes = 16;

  struct Session {
    Session() {
      // NOLINTBEGIN(modernize-avoid-c-arrays)
      static constexpr struct alignas(64) {
        uint8_t palette = 1;
        uint8_t reserved[15] = {};
        uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
        uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
      } kConfiguration{};
      // NOLINTEND(modernize-avoid-c-arrays)
      static_assert(sizeof(kConfiguration) == 64);
      asm volatile("ldtilecfg %0" ::"m"(kConfiguration));
    }
    ~Session() { asm volatile("tilerelease"); }
  };

  template <int kTile>
  static void zero() {
    asm volatile("tilezero %%tmm%c0" ::"i"(kTile));
  }
  template <int kTile>
  static void load(const void* from, int64_t stride) {
    asm volatile("tileloadd (%0,%1,1), %%tmm%c2" ::"r"(from), "r"(stride), "i"(kTile) : "memory");
  }
  template <int kTile>
  static void store(void* to, int64_t stride) {
    asm volatile("tilestored %%tmm%c2, (%0,%1,1)" ::"r"(to), "r"(stride), "i"(kTile) : "memory");
  }
  template <int kSums, int kLeft, int kRight>
  static void dot() {
    asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" ::"i"(kSums), "i"(kLeft), "i"(kRight));
  }
};

}  // namespace

constinit const Kernels kAmx = kernels_on<AmxTile<Amx>>("AMX");

}  // namespace gelato::ops::cpu
