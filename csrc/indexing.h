// The index rules of the periodic wavelet packet transform (PyWavelets' "periodization"), for every device.
//
// One level splits a node x into two of half its length. An odd node first gets one more sample; with n the even length
// and F the tap count,
//
//   child[k] = sum over j of filter[j] * x[(2k + F/2 - j) mod n]
//
// Kernels walk x forwards, so they use the reversed filter: sum over i of reversed[i] * x[2k - reach(F) + i].
#pragma once

#include <cstdint>

#ifdef __CUDACC__
#define WPTFAST_RULE __host__ __device__ __forceinline__ constexpr
#else
// Always inlined, so that no copy built for one instruction set is linked into code meant for another.
#define WPTFAST_RULE [[gnu::always_inline]] inline constexpr
#endif

namespace wptfast {

template <class Int>
WPTFAST_RULE Int ceil_div(Int a, Int b) {
  return (a + b - 1) / b;
}

template <class Int>
WPTFAST_RULE Int round_up(Int a, Int multiple) {
  return ceil_div(a, multiple) * multiple;
}

template <class Int>
WPTFAST_RULE Int node_length(Int length, int level) {
  return ((length - 1) >> level) + 1;
}

// How many samples a filter reads before, and after, the pair that it replaces.
WPTFAST_RULE int reach(int taps) { return taps / 2 - 1; }

// A node shorter than the filter wraps any number of times.
template <class Int>
WPTFAST_RULE Int wrap(Int index, Int period) {
  if (index >= 0 && index < period) return index;
  const Int rest = index % period;
  return rest < 0 ? rest + period : rest;
}

// Where tap i of the reversed filter of a branch (0: low-pass, 1: high-pass) is stored, and with what sign. A shared
// filter's high-pass is dec_hi[j] = (-1)^(j+1) dec_lo[F-1-j].
struct TapSource {
  int index;
  int sign;
};

WPTFAST_RULE TapSource tap_source(int branch, int i, int taps, bool shared_filter) {
  if (branch == 1 && shared_filter) return {i, i % 2 ? -1 : 1};
  return {branch * taps + taps - 1 - i, 1};
}

// The node at `position` in its level has its children at 2 * position and the next. Decimation mirrors the spectrum of
// the nodes at odd positions, so in frequency order their high-pass child comes first.
template <class Int>
WPTFAST_RULE bool high_pass_first(Int position, bool freq_order) {
  return freq_order && (position & 1);
}

}  // namespace wptfast
