// The views that the CPU transform's inner loops work on.
#pragma once

#include "../indexing.h"
#include "simd.h"

namespace wptfast::cpu::WPTFAST_ISA {

// A pass fits in cache, so it has far fewer levels than this.
constexpr int kMaxPassLevels = 24;

// Nodes of one level, `pitch` elements apart.
template <class T>
struct Nodes {
  T* data;
  int64_t count;
  int64_t length;
  int64_t pitch;
  int64_t first_position;  // for `high_pass_first`
  bool freq_order;

  T* operator[](int64_t node) const { return data + node * pitch; }

  // `length` samples of each node, from `offset` on.
  Nodes slice(int64_t offset, int64_t length) const {
    return {data + offset, count, length, pitch, first_position, freq_order};
  }

  // Where the child of `node` that came through `branch` (0: low-pass) is among the next level's nodes.
  int64_t child(int64_t node, int branch) const {
    return 2 * node + (branch ^ high_pass_first(first_position + node, freq_order));
  }
};

// The adjoint of repeating the last sample of odd nodes.
template <class T>
void fold_repeated_samples(const Nodes<T>& nodes) {
  if (nodes.length % 2 == 0) return;
  for (int64_t i = 0; i < nodes.count; ++i) nodes[i][nodes.length - 1] += nodes[i][nodes.length];
}

// The two reversed filters, and the sums for their gradient.
template <class T>
struct Filters {
  int half_taps;
  T* taps;        // (2, taps)
  Vec<T>* pairs;  // (2, taps / 2): two neighbouring taps, repeated across the lanes
  Vec<T>* sums;   // (2, taps)
};

// Calls body(half_taps) with a compile-time constant for short filters, whose loops then unroll and keep the taps in
// registers, and with a plain int for the rest.
template <class Body>
WPTFAST_INLINE void with_half_taps(int half_taps, Body body) {
  switch (half_taps) {
    case 1:
      return body(std::integral_constant<int, 1>{});
    case 2:
      return body(std::integral_constant<int, 2>{});
    case 3:
      return body(std::integral_constant<int, 3>{});
    case 4:
      return body(std::integral_constant<int, 4>{});
    default:
      return body(half_taps);
  }
}

// `PerHalfTap * half_taps` values: a local copy, which no store can change, if that count is a compile-time constant.
template <int PerHalfTap, class V, class HalfTaps>
WPTFAST_INLINE auto held(const V* values, HalfTaps) {
  if constexpr (std::is_same_v<HalfTaps, int>) {
    return values;
  } else {
    struct {
      V values[PerHalfTap * HalfTaps::value];
      WPTFAST_INLINE V operator[](int i) const { return values[i]; }
    } copy;
    unrolled<PerHalfTap * HalfTaps::value>([&](auto i) WPTFAST_INLINE_LAMBDA { copy.values[i] = values[i]; });
    return copy;
  }
}

}  // namespace wptfast::cpu::WPTFAST_ISA
