#pragma once

#include <cstdint>
#include <cstring>
#include <numbers>
#include <type_traits>

#include "ops/cpu/kernels.h"

// All in this folder is a template on a type that is private to one file of `isa`. The linker therefore never takes
// one instruction set's copy of a function for another's.
namespace gelato::ops::cpu {

using Bfloat16 = uint16_t;

inline constexpr float kLog2E = std::numbers::log2e_v<float>;

// How many values share the 32 bits of a lane.
template <typename T>
inline constexpr int64_t kPerLane = std::is_same_v<T, float> ? 1 : 2;

template <typename T, int64_t kLanes>
struct VectorOf {
  // NOLINTNEXTLINE(modernize-use-using): GCC would drop the size
  typedef T Type __attribute__((vector_size(sizeof(T) * kLanes)));
};

template <typename Isa>
struct Simd {
  static constexpr int64_t kLanes = Isa::kLanes;
  using Floats = VectorOf<float, kLanes>::Type;
  using Bits = VectorOf<uint32_t, kLanes>::Type;
  using Halves = VectorOf<Bfloat16, kLanes>::Type;

  static constexpr int64_t min(int64_t a, int64_t b) { return a < b ? a : b; }
  static constexpr int64_t round_up(int64_t count, int64_t step) { return (count + step - 1) / step * step; }

  // Calls `use` with a pointer of the right type to a row.
  template <typename Use>
  static void with_row(const Rows& rows, int64_t row, Use use) {
    rows.bfloat16 ? use(static_cast<Bfloat16*>(rows.data) + (row * rows.stride))
                  : use(static_cast<float*>(rows.data) + (row * rows.stride));
  }

  template <typename Vector>
  static Vector read(const void* from) {
    Vector vector;
    std::memcpy(&vector, from, sizeof(vector));
    return vector;
  }
  template <typename Vector>
  static void write(void* to, Vector vector) {
    std::memcpy(to, &vector, sizeof(vector));
  }

  static Bits bits_of(Floats values) { return __builtin_bit_cast(Bits, values); }
  static Floats floats_of(Bits bits) { return __builtin_bit_cast(Floats, bits); }
  static Floats splat(float value) { return value - Floats{}; }

  // A NaN in `value` stays. Left to itself, GCC makes two instructions of this, and spills sums from their registers.
#ifdef __FMA__
  static Floats at_least(Floats value, Floats least) {
    asm("vmaxps %0, %1, %0" : "+v"(value) : "v"(least));
    return value;
  }
  static Floats multiply_add(Floats sum, Floats a, Floats b) {
    asm volatile("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
  }
#else
  static Floats at_least(Floats value, Floats least) { return least > value ? least : value; }
  static Floats multiply_add(Floats sum, Floats a, Floats b) { return sum + (a * b); }
#endif

  using FourFloats = VectorOf<float, 4>::Type;
  static FourFloats fold(Floats values) {
    const auto* const lanes = reinterpret_cast<const float*>(&values);
    auto sum = read<FourFloats>(lanes);
#pragma GCC unroll 4
    for (int64_t lane = 4; lane < kLanes; lane += 4) sum += read<FourFloats>(lanes + lane);
    return sum;
  }
  static float total_of(Floats values) {
    const FourFloats sum = fold(values);
    return (sum[0] + sum[2]) + (sum[1] + sum[3]);
  }
  static FourFloats totals_of(Floats a, Floats b, Floats c, Floats d) {
    const auto halve = [](FourFloats x, FourFloats y) {
      return FourFloats{x[0], x[2], y[0], y[2]} + FourFloats{x[1], x[3], y[1], y[3]};
    };
    return halve(halve(fold(a), fold(b)), halve(fold(c), fold(d)));
  }

  // The two bfloat16 values of each lane.
#if defined(__AVX2__) && !defined(__AVX512F__)
  // A mask in a register would spill the micro-kernel's sums, and a shift would take a multiplier's port.
  static Floats first_of(Bits pairs) {
    static constexpr Bits kBytes{0x01008080, 0x05048080, 0x09088080, 0x0d0c8080,
                                 0x01008080, 0x05048080, 0x09088080, 0x0d0c8080};
    asm("vpshufb %1, %0, %0" : "+x"(pairs) : "m"(kBytes));
    return floats_of(pairs);
  }
  static Floats second_of(Bits pairs) {
    static constexpr Bits kMask = Bits{} + 0xffff0000U;
    asm("vpand %1, %0, %0" : "+x"(pairs) : "m"(kMask));
    return floats_of(pairs);
  }
#else
  static Floats first_of(Bits pairs) { return floats_of(pairs << 16); }
  static Floats second_of(Bits pairs) { return floats_of(pairs & 0xffff0000U); }
#endif

  static Floats load(const float* from) { return read<Floats>(from); }
  static Floats load(const Bfloat16* from) { return first_of(__builtin_convertvector(read<Halves>(from), Bits)); }
  static void store(float* to, Floats values) { write(to, values); }
  // To the nearest, and halves to even. A NaN stays one.
  static void store(Bfloat16* to, Floats values) {
#ifdef __AVX512BF16__
    Halves halves;
    asm("vcvtneps2bf16 %1, %0" : "=v"(halves) : "v"(values));
    write(to, halves);
#else
    const Bits bits = bits_of(values);
    const Bits rounded = (bits & 0x7fffffffU) > 0x7f800000U ? bits | 0x400000U : bits + 0x7fffU + ((bits >> 16) & 1U);
    write(to, __builtin_convertvector(rounded >> 16, Halves));
#endif
  }

  // As above, but of no more than `count` values.
  template <typename T>
  static Floats load(const T* from, int64_t count) {
    if (count >= kLanes) return load(from);
    Floats padded{};
    std::memcpy(&padded, from, count * sizeof(T));
    return load(reinterpret_cast<const T*>(&padded));
  }
  template <typename T>
  static void store(T* to, Floats values, int64_t count) {
    if (count >= kLanes) {
      store(to, values);
      return;
    }
    Floats padded{};
    store(reinterpret_cast<T*>(&padded), values);
    std::memcpy(to, &padded, count * sizeof(T));
  }

  template <typename To, typename From>
  static void copy(To* to, const From* from, int64_t count) {
    if constexpr (std::is_same_v<To, From>) {
      constexpr int64_t kAtOnce = sizeof(Bits) / sizeof(To);
      int64_t i = 0;
      for (; i + kAtOnce <= count; i += kAtOnce) write(to + i, read<Bits>(from + i));
      for (; i < count; ++i) to[i] = from[i];
    } else {
      for (int64_t i = 0; i < count; i += kLanes) store(to + i, load(from + i, count - i), count - i);
    }
  }

  // Rows lie pages apart, where the processor does not look ahead.
  template <typename T>
  static void prefetch(const T* row, int64_t count) {
    for (int64_t i = 0; i < count; i += 64 / sizeof(T)) __builtin_prefetch(row + i, 0, 2);
  }

  // For x up to 127, to within 2e-7, or 1.1e-4 for a result that is rounded to bfloat16. Exactly zero from -127 down.
  template <typename Result = float>
  static Floats exp2(Floats x) {
    constexpr float kRounder = 0x1.8p23F + 127;  // leaves the biased exponent in the lowest bits
    x = at_least(x, splat(-127));
    const Floats shifted = x + kRounder;
    const Floats f = x - (shifted - kRounder);
    Floats power;
    // NOLINTBEGIN(modernize-use-std-numbers): fitted, and not ln 2
    if constexpr (std::is_same_v<Result, float>) {
      power = (f * 1.32647273e-3F) + 9.67151299e-3F;
      power = (power * f) + 5.55073358e-2F;
      power = (power * f) + 0.240222424F;
      power = (power * f) + 0.693147004F;
    } else {
      power = (f * 5.500893e-2F) + 0.24221096F;
      power = (power * f) + 0.69328293F;
    }
    // NOLINTEND(modernize-use-std-numbers)
    return ((power * f) + 1.0F) * floats_of(bits_of(shifted) << 23);
  }

  // value × sigmoid(gate).
  static Floats gated(Floats value, Floats gate) { return value / (1.0F + exp2(at_least(gate, splat(-88)) * -kLog2E)); }
  static Floats gelu_tanh(Floats x) { return gated(x, x * (1.59576912F + (0.0713548163F * x * x))); }
};

}  // namespace gelato::ops::cpu
