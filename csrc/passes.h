// Splits a transform into passes that each fit in fast memory (a cache, or a block's shared memory), and chains them.
//
// Nearly every transform is one pass. Only when the halo of a tile would outgrow that memory do the first levels run
// alone; their nodes are then the rows of the next pass.
#pragma once

#include <algorithm>
#include <vector>

#include "job.h"
#include "tiling.h"

namespace wptfast {

struct Pass {
  Transform transform;  // this pass's rows, length and levels
  Dtype signal_dtype;   // `transform.dtype` at the outer ends of the chain, the type of the sums between passes
  Dtype coeffs_dtype;
  bool rows_are_nodes;  // row r is a node at position r for `high_pass_first`; otherwise every row is a root
  int64_t tile_columns;
  int64_t tiles;  // per row; with 1, rows are whole and have no halo
};

// What a device can hold at once, in samples at the leaves.
struct Capacity {
  int64_t whole_row;    // rows up to this size are not tiled
  int64_t tile;         // the preferred size of a tile with its halo
  int64_t max_tile;     // a tile grows up to this size to keep its halo a small part of it
  int64_t min_columns;  // a pass takes fewer levels rather than have tiles much narrower than this
};

inline Dtype sum_dtype(Dtype dtype) { return dtype == Dtype::kFloat64 ? Dtype::kFloat64 : Dtype::kFloat32; }

inline size_t element_size(Dtype dtype) { return dtype == Dtype::kFloat64 ? 8 : dtype == Dtype::kFloat32 ? 4 : 2; }

// The first pass of `rest`: as many of its levels as fit.
inline Pass first_pass(const Transform& rest, bool rows_are_nodes, const Capacity& capacity) {
  Pass pass{rest, rest.dtype, rest.dtype, rows_are_nodes, 0, 1};
  const int64_t halo = 2 * halo_columns(rest.taps);
  for (int& levels = pass.transform.levels;; --levels) {
    const int64_t columns = pass.tile_columns = node_length(rest.length, levels);
    if (columns <= capacity.whole_row >> levels) return pass;
    const int64_t room = capacity.max_tile >> levels;
    if (levels > 1 && (room < std::max(4 * halo, 2 * capacity.min_columns) || columns <= room)) continue;
    const int64_t held = std::min(room, std::max({capacity.tile >> levels, 16 * halo, 2 * capacity.min_columns}));
    pass.tile_columns = ceil_div(columns, ceil_div(columns, held - halo));
    pass.tiles = ceil_div(columns, pass.tile_columns);
    return pass;
  }
}

// choose_first(rest, rows_are_nodes) returns the first pass of `rest`.
template <class ChooseFirst>
std::vector<Pass> plan_passes_with(Transform rest, ChooseFirst choose_first) {
  std::vector<Pass> passes;
  while (rest.levels > 0) {
    Pass pass = choose_first(rest, !passes.empty());
    const int levels = pass.transform.levels;
    rest.rows <<= levels;
    rest.length = node_length(rest.length, levels);
    rest.levels -= levels;
    if (!passes.empty()) pass.signal_dtype = sum_dtype(rest.dtype);
    if (rest.levels > 0) pass.coeffs_dtype = sum_dtype(rest.dtype);
    passes.push_back(pass);
  }
  return passes;
}

// `max_tile` must not exceed `whole_row`, and must be more than twice both halos' columns.
inline std::vector<Pass> plan_passes(const Transform& transform, const Capacity& capacity) {
  return plan_passes_with(transform,
                          [&](const Transform& rest, bool nodes) { return first_pass(rest, nodes, capacity); });
}

inline void* allocate_signal(const Pass& pass, const Allocate& allocate) {
  return allocate(pass.transform.rows * pass.transform.length * element_size(pass.signal_dtype));
}

// Calls forward(pass, signal, coeffs) for each pass.
template <class Forward>
void chain_forward(const ForwardJob& job, const std::vector<Pass>& passes, const Allocate& allocate, Forward forward) {
  const void* signal = job.signal;
  for (size_t i = 0; i < passes.size(); ++i) {
    void* coeffs = i + 1 < passes.size() ? allocate_signal(passes[i + 1], allocate) : job.coeffs;
    forward(passes[i], signal, coeffs);
    signal = coeffs;
  }
}

// Calls backward(pass, signal, grad_coeffs, grad_signal) from the last pass to the first. `signal` is null if the
// filter gradient is not wanted; otherwise the callee adds up each pass's part of it. `grad_signal` is null if nobody
// needs it.
template <class Forward, class Backward>
void chain_backward(const BackwardJob& job, const std::vector<Pass>& passes, const Allocate& allocate, Forward forward,
                    Backward backward) {
  std::vector<const void*> signals(passes.size(), nullptr);
  if (job.grad_filters) {
    signals[0] = job.signal;
    for (size_t i = 1; i < passes.size(); ++i) {
      void* nodes = allocate_signal(passes[i], allocate);
      forward(passes[i - 1], signals[i - 1], nodes);
      signals[i] = nodes;
    }
  }
  const void* grad_coeffs = job.grad_coeffs;
  for (size_t i = passes.size(); i-- > 0;) {
    void* grad_signal = i > 0 ? allocate_signal(passes[i], allocate) : job.grad_signal;
    backward(passes[i], signals[i], grad_coeffs, grad_signal);
    grad_coeffs = grad_signal;
  }
}

}  // namespace wptfast
