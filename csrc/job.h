// What the binding asks of a kernel: plain pointers and sizes, the same for every device.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

namespace wptfast {

// How signals and coefficients are stored. Filters, sums and everything between two levels are double for kFloat64 and
// float otherwise.
enum class Dtype { kFloat32, kFloat64, kFloat16, kBfloat16 };

// A linear map A from (rows, length) to (rows, 2^levels, node_length(length, levels)), both contiguous. Pointers are
// aligned to their element and no further.
struct Transform {
  Dtype dtype;
  int64_t rows;         // at least 1
  int64_t length;       // at least 1
  int levels;           // at least 1; may exceed log2(length)
  const void* filters;  // (2, taps): dec_lo, dec_hi; or (taps) if `shared_filter`
  int taps;             // even, from 2 to kMaxTaps
  bool shared_filter;   // the high-pass is the quadrature mirror of the low-pass
  bool freq_order;
  // An odd node is completed with its last sample, or else with zero. The inverse transform, which drops that sample,
  // is the adjoint of the second form.
  bool repeat_last;
};

constexpr int kMaxTaps = 512;

// coeffs = A signal
struct ForwardJob {
  Transform transform;
  const void* signal;
  void* coeffs;
};

// The gradients of <grad_coeffs, A signal>. Either may be null, but not both. The first is the adjoint of A applied to
// grad_coeffs, so this is the inverse transform's kernel too.
struct BackwardJob {
  Transform transform;
  const void* signal;  // read only for grad_filters
  const void* grad_coeffs;
  void* grad_signal;
  void* grad_filters;  // shaped like the filters; overwritten
};

// Returns uninitialised memory on the job's device, aligned to 64 bytes, that lasts until the job is done.
using Allocate = std::function<void*(size_t bytes)>;

}  // namespace wptfast
