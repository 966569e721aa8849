// What one thread asks of a copy of the transform's kernels.
#pragma once

#include "../passes.h"
#include "dispatch.h"

namespace wptfast::cpu {

// A block goes through all the levels of a pass while it is in cache. It is one tile, or `rows_per_block` whole rows.
struct BlockRange {
  const Pass& pass;
  int64_t rows_per_block;
  int64_t begin;
  int64_t end;
};

WPTFAST_DECLARE_KERNEL(void forward_blocks(const BlockRange& blocks, const void* signal, void* coeffs))

// With a `signal`, adds the gradient of the two reversed filters to `tap_sums`, which is (2, taps).
WPTFAST_DECLARE_KERNEL(void backward_blocks(const BlockRange& blocks, const void* signal, const void* grad_coeffs,
                                            void* grad_signal, double* tap_sums))

}  // namespace wptfast::cpu
