// The vector layer of the CPU kernels, in GCC/Clang vector extensions.
//
// Every kernel source is compiled once per instruction set, with WPTFAST_ISA naming a namespace for that copy:
// otherwise the linker could keep the AVX-512 build of an inline function for all callers.
#pragma once

#include <cstdint>
#include <cstring>
#include <utility>

#define WPTFAST_INLINE [[gnu::always_inline]] inline
#define WPTFAST_INLINE_LAMBDA __attribute__((always_inline))

namespace wptfast::cpu::WPTFAST_ISA {

#if defined(__AVX512F__)
constexpr int kVectorBytes = 64, kRegisters = 32;
#elif defined(__AVX2__)
constexpr int kVectorBytes = 32, kRegisters = 16;
#elif defined(__aarch64__)
constexpr int kVectorBytes = 16, kRegisters = 32;
#else
constexpr int kVectorBytes = 16, kRegisters = 16;
#endif

template <class T>
constexpr int kLanes = kVectorBytes / sizeof(T);

template <class T, int Lanes>
struct VectorOf {
  typedef T Type __attribute__((vector_size(Lanes * sizeof(T))));
  typedef T Unaligned __attribute__((vector_size(Lanes * sizeof(T)), aligned(alignof(T))));
};

template <class T, int Lanes = kLanes<T>>
using Vec = typename VectorOf<T, Lanes>::Type;

template <class T, int Lanes = kLanes<T>>
WPTFAST_INLINE Vec<T, Lanes> load(const T* from) {
  return *reinterpret_cast<const typename VectorOf<T, Lanes>::Unaligned*>(from);
}

// Not memcpy, after which the compiler must reload every size and pointer that it might have overwritten.
template <class T, int Lanes = kLanes<T>>
WPTFAST_INLINE void store(T* to, Vec<T, Lanes> vector) {
  *reinterpret_cast<typename VectorOf<T, Lanes>::Unaligned*>(to) = vector;
}

template <class T>
WPTFAST_INLINE Vec<T> broadcast(T value) {
  return value - Vec<T>{};
}

// Stops the compiler from folding a load into each of its users, which would read the memory once for every use.
template <class V>
WPTFAST_INLINE V in_register(V vector) {
#ifdef __x86_64__
  asm("" : "+v"(vector));
#endif
  return vector;
}

// 0, 1, 2, ... in integers as wide as T: comparing it gives a mask for `mask ? a : b`.
template <class T>
WPTFAST_INLINE auto lane_numbers() {
  return []<int... I>(std::integer_sequence<int, I...>) {
    return decltype(Vec<T>{} < Vec<T>{}){I...};
  }(std::make_integer_sequence<int, kLanes<T>>{});
}

// Calls body(0) ... body(Count - 1) with compile-time indices, which keeps arrays of vectors in registers.
template <int Count, class Body>
WPTFAST_INLINE void unrolled(Body&& body) {
  [&]<int... I>(std::integer_sequence<int, I...>) WPTFAST_INLINE_LAMBDA {
    (body(std::integral_constant<int, I>{}), ...);
  }(std::make_integer_sequence<int, Count>{});
}

// Lane i of the result is lane Pick(i, lanes) of a followed by b.
template <auto Pick, class V>
WPTFAST_INLINE V shuffle(V a, V b) {
  constexpr int lanes = sizeof(V) / sizeof(a[0]);
  return [&]<int... I>(std::integer_sequence<int, I...>) WPTFAST_INLINE_LAMBDA {
#ifdef __clang__
    return __builtin_shufflevector(a, b, Pick(I, lanes)...);
#else
    return __builtin_shuffle(a, b, decltype(a < b){Pick(I, lanes)...});
#endif
  }(std::make_integer_sequence<int, lanes>{});
}

namespace pick {
constexpr int evens(int i, int) { return 2 * i; }
constexpr int odds(int i, int) { return 2 * i + 1; }
template <int Half>
constexpr int zip(int i, int lanes) {
  return Half * lanes / 2 + i / 2 + i % 2 * lanes;
}
template <int Half>
constexpr int twice(int i, int lanes) {
  return Half * lanes / 2 + i / 2;
}
template <int By>
constexpr int exchange(int i, int) {
  return i ^ By;
}
// Swaps the off-diagonal blocks of a 2 x 2 matrix of blocks, `Width` lanes each.
template <int Width, int Half>
constexpr int blocks(int i, int lanes) {
  return (i & ~Width) + Half * Width + (i & Width ? lanes : 0);
}
}  // namespace pick

template <class V, int Width = sizeof(V) / sizeof(V{}[0]) / 2>
WPTFAST_INLINE auto sum_lanes(V vector) {
  if constexpr (Width == 0) {
    return vector[0];
  } else {
    return sum_lanes<V, Width / 2>(vector + shuffle<pick::exchange<Width>>(vector, vector));
  }
}

// Transposes the square matrix whose rows are the vectors.
template <class V, int Lanes, int Width = Lanes / 2>
WPTFAST_INLINE void transpose(V (&rows)[Lanes]) {
  unrolled<Lanes>([&](auto i) WPTFAST_INLINE_LAMBDA {
    if constexpr ((i & Width) == 0) {
      const V a = rows[i], b = rows[i + Width];
      rows[i] = shuffle<pick::blocks<Width, 0>>(a, b);
      rows[i + Width] = shuffle<pick::blocks<Width, 1>>(a, b);
    }
  });
  if constexpr (Width > 1) transpose<V, Lanes, Width / 2>(rows);
}

}  // namespace wptfast::cpu::WPTFAST_ISA
