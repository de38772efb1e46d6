// The files of this folder compile for the host and, through NVRTC, for the GPU, so they use no standard header.
#pragma once

#ifdef __CUDACC_RTC__
#define GELATO_DEVICE __device__ __forceinline__
#define GELATO_UNROLL _Pragma("unroll")
#else
#define GELATO_DEVICE inline
#define GELATO_UNROLL
#endif

namespace gelato::kernels {

using Index = long;  // NOLINT(google-runtime-int): int64_t on Linux, on both sides

struct Bfloat16 {
  unsigned short bits;
};

#ifdef __CUDACC_RTC__
GELATO_DEVICE unsigned bits_of(float value) { return __float_as_uint(value); }
GELATO_DEVICE float float_of(unsigned bits) { return __uint_as_float(bits); }
GELATO_DEVICE float exponential(float value) { return expf(value); }
GELATO_DEVICE float logarithm(float value) { return logf(value); }
GELATO_DEVICE float logarithm_1p(float value) { return log1pf(value); }
GELATO_DEVICE float inverse_root(float value) { return rsqrtf(value); }
#else
inline unsigned bits_of(float value) { return __builtin_bit_cast(unsigned, value); }
inline float float_of(unsigned bits) { return __builtin_bit_cast(float, bits); }
inline float exponential(float value) { return __builtin_expf(value); }
inline float logarithm(float value) { return __builtin_logf(value); }
inline float logarithm_1p(float value) { return __builtin_log1pf(value); }
inline float inverse_root(float value) { return 1 / __builtin_sqrtf(value); }
#endif

GELATO_DEVICE float infinity() { return float_of(0x7f800000U); }
GELATO_DEVICE bool is_infinite(float value) { return (bits_of(value) & 0x7fffffffU) == 0x7f800000U; }
GELATO_DEVICE bool is_nan(float value) { return (bits_of(value) & 0x7fffffffU) > 0x7f800000U; }

GELATO_DEVICE float widen(float value) { return value; }
GELATO_DEVICE float widen(Bfloat16 value) { return float_of(static_cast<unsigned>(value.bits) << 16); }

GELATO_DEVICE void narrow(float value, float& out) { out = value; }
// To the nearest, and halves to even. A NaN stays one.
GELATO_DEVICE void narrow(float value, Bfloat16& out) {
#ifdef __CUDACC_RTC__
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(out.bits) : "f"(value));
#else
  const unsigned bits = bits_of(value);
  out.bits = static_cast<unsigned short>(is_nan(value) ? 0x7fc0U : (bits + 0x7fffU + ((bits >> 16) & 1U)) >> 16);
#endif
}

// Two neighbours in bfloat16, as one register of a tensor core's operand.
GELATO_DEVICE unsigned pair_of(float first, float second) {
#ifdef __CUDACC_RTC__
  unsigned pair;
  asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(second), "f"(first));
  return pair;
#else
  Bfloat16 low{};
  Bfloat16 high{};
  narrow(first, low);
  narrow(second, high);
  return low.bits | (static_cast<unsigned>(high.bits) << 16);
#endif
}

// As it would be if stored as T. Kernels round where transformers' separate operations do.
template <typename T>
GELATO_DEVICE float rounded(float value) {
  T stored;
  narrow(value, stored);
  return widen(stored);
}

// Four neighbours move as one load or store. Half a head of 72 divides by four, and not by eight.
constexpr int kPack = 4;

// NOLINTBEGIN(modernize-avoid-c-arrays)
struct Pack {
  float at[kPack];
};

template <typename T>
struct alignas(kPack * sizeof(T)) Stored {
  T at[kPack];
};
// NOLINTEND(modernize-avoid-c-arrays)

// `index` counts values, and is a multiple of kPack.
template <typename T>
GELATO_DEVICE Pack load(const void* base, Index index) {
  const Stored<T> stored = *reinterpret_cast<const Stored<T>*>(static_cast<const T*>(base) + index);
  Pack pack{};
  for (int i = 0; i < kPack; ++i) pack.at[i] = widen(stored.at[i]);
  return pack;
}

template <typename T>
GELATO_DEVICE void store(void* base, Index index, const Pack& pack) {
  Stored<T> stored{};
  for (int i = 0; i < kPack; ++i) narrow(pack.at[i], stored.at[i]);
  *reinterpret_cast<Stored<T>*>(static_cast<T*>(base) + index) = stored;
}

template <typename T>
GELATO_DEVICE Pack rounded_pack(Pack pack) {
  for (float& value : pack.at) value = rounded<T>(value);
  return pack;
}

#ifndef __CUDACC_RTC__
// The same for bfloat16 in the host's vectors, which the compiler does not find for itself.
using PackBits [[gnu::vector_size(kPack * sizeof(unsigned))]] = unsigned;
using PackFloats [[gnu::vector_size(kPack * sizeof(float))]] = float;
using PackHalves [[gnu::vector_size(kPack * sizeof(Bfloat16))]] = unsigned short;

// The upper half of each is the value in bfloat16.
inline PackBits rounded_bits(const Pack& pack) {
  const auto bits = __builtin_bit_cast(PackBits, pack);
  const auto values = __builtin_bit_cast(PackFloats, pack);
  // NOLINTNEXTLINE(misc-redundant-expression): false for a NaN
  return values == values ? bits + 0x7fffU + ((bits >> 16) & 1U) : PackBits{} + 0x7fc00000U;
}

template <>
inline Pack load<Bfloat16>(const void* base, Index index) {
  const auto halves = *reinterpret_cast<const PackHalves*>(static_cast<const Bfloat16*>(base) + index);
  return __builtin_bit_cast(Pack, __builtin_convertvector(halves, PackBits) << 16);
}

template <>
inline void store<Bfloat16>(void* base, Index index, const Pack& pack) {
  *reinterpret_cast<PackHalves*>(static_cast<Bfloat16*>(base) + index) =
      __builtin_convertvector(rounded_bits(pack) >> 16, PackHalves);
}

template <>
inline Pack rounded_pack<Bfloat16>(Pack pack) {
  return __builtin_bit_cast(Pack, rounded_bits(pack) & 0xffff0000U);
}
#endif

}  // namespace gelato::kernels
