#include "isa_models.h"

#include <array>
#include <stdexcept>

#include "ops/cpu/simd/table.h"

namespace gelato::testing {
namespace {

using ops::cpu::Bfloat16;

float dot_pair(float sum, uint32_t a, uint32_t b) {
  const auto half = [](uint32_t pair, int which) { return __builtin_bit_cast(float, pair >> (16 * which) << 16); };
  return sum + (half(a, 1) * half(b, 1)) + (half(a, 0) * half(b, 0));
}

template <typename T>
struct WideModel {
  using Operand = T;
  static constexpr int kLanes = 16;
  static constexpr int kRows = 12;

  template <typename Floats, typename Bits>
  [[gnu::noinline]] static Floats dot_pairs(Floats sums, Bits a, Bits b) {
    for (int lane = 0; lane < kLanes; ++lane) sums[lane] = dot_pair(sums[lane], a[lane], b[lane]);
    return sums;
  }
};

struct AmxModel {
  static constexpr int kLanes = 16;
  using Register = std::array<std::array<uint32_t, 16>, 16>;
  static inline thread_local std::array<Register, 8>* configured = nullptr;

  struct Session {
    Session() { configured = &registers; }
    ~Session() { configured = nullptr; }
    std::array<Register, 8> registers{};
  };

  static Register& tile(int index) {
    if (configured == nullptr) throw std::logic_error("an AMX instruction ran before ldtilecfg");
    return configured->at(index);
  }

  template <int kTile>
  static void zero() {
    tile(kTile) = {};
  }
  template <int kTile>
  static void load(const void* from, int64_t stride) {
    for (int row = 0; row < 16; ++row)
      std::memcpy(&tile(kTile)[row], static_cast<const char*>(from) + (row * stride), 64);
  }
  template <int kTile>
  static void store(void* to, int64_t stride) {
    for (int row = 0; row < 16; ++row) std::memcpy(static_cast<char*>(to) + (row * stride), &tile(kTile)[row], 64);
  }
  template <int kSums, int kLeft, int kRight>
  static void dot() {
    Register& sums = tile(kSums);
    const Register& left = tile(kLeft);
    const Register& right = tile(kRight);
    for (int i = 0; i < 16 * 16 * 16; ++i) {
      uint32_t& sum = sums[i / 256][i % 16];
      const float added =
          dot_pair(__builtin_bit_cast(float, sum), left[i / 256][i / 16 % 16], right[i / 16 % 16][i % 16]);
      sum = __builtin_bit_cast(uint32_t, added);
    }
  }
};

using ops::cpu::kernels_on;
constexpr auto kWide = kernels_on<ops::cpu::RegisterTile<WideModel<float>>>("modelled AVX-512");
constexpr auto kPairs = kernels_on<ops::cpu::RegisterTile<WideModel<Bfloat16>>>("modelled AVX-512 BF16");
constexpr auto kTiles = kernels_on<ops::cpu::AmxTile<AmxModel>>("modelled AMX");

}  // namespace

std::vector<const ops::cpu::Kernels*> modelled_kernels(bool bfloat16) {
  if (bfloat16) return {&kWide, &kPairs, &kTiles};
  return {&kWide};
}

}  // namespace gelato::testing
