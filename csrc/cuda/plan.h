// The launch plan: which levels run together, what a block takes on, and where it keeps each level in shared memory.
#pragma once

#include <algorithm>
#include <array>
#include <stdexcept>

#include "../passes.h"

namespace wptfast::cuda {

// Threads move four neighbouring values at a time: 16 bytes of float. One step of work, an *item*, joins two quads of a
// node with one quad of each of its children.
constexpr int kQuad = 4;
constexpr int kItemSamples = 2 * kQuad;

constexpr int kWarp = 32;
constexpr int kMaxThreads = 512;
constexpr int kMaxLayers = 4;
constexpr int kMaxPassLevels = 14;

// With float sums these tap counts have kernels of their own, which keep the filters in registers.
inline constexpr std::array kFixedTaps{2, 4, 6, 8, 16};

// The kernels' `kTaps`: 0 selects those that take any tap count.
inline int fixed_taps(const Transform& transform) {
  const bool listed = std::find(kFixedTaps.begin(), kFixedTaps.end(), transform.taps) != kFixedTaps.end();
  return listed && transform.dtype != Dtype::kFloat64 ? transform.taps : 0;
}

// Shared memory starts with both reversed filters. Each has this many slots before its middle, and as many from it on.
WPTFAST_RULE int filter_margin(int taps) { return round_up(reach(taps) + 2, kItemSamples); }

// A thread sums the gradient of this many neighbouring taps of each filter.
WPTFAST_RULE int gradient_width(int fixed_taps) { return fixed_taps ? fixed_taps : kItemSamples; }

// An odd pitch spreads the threads' sums over the banks, both along and across the rows.
WPTFAST_RULE int gradient_pitch(int threads) { return threads + 1; }

struct LevelLayout {
  int offset;           // of the first node of the first layer, in values
  int quads;            // from one node to the next
  uint32_t reciprocal;  // 2^31 / quads, rounded up, so that kernels need not divide
};

// A *unit* is what a block holds at one time: some whole rows, or the same tile of each. The rows lie in *layers* of
// identical layout, so that a thread works out its addresses once per level and uses them in every layer.
struct Launch {
  Pass pass;
  int rows_per_layer;
  int rows_per_unit;
  unsigned layer_bytes;
  unsigned units;
  int threads;
  size_t shared_bytes;
  LevelLayout levels[kMaxPassLevels + 1];
};

struct Gpu {
  int multiprocessors;
  int shared_bytes;  // the most that one block may ask for
};

class Planner {
 public:
  // The filter gradient needs every level at once. Without it two buffers take turns.
  Planner(const Gpu& gpu, bool filter_gradient) : gpu_(gpu), filter_gradient_(filter_gradient) {}

  std::vector<Pass> passes(const Transform& transform) const {
    return plan_passes_with(transform, [&](const Transform& rest, bool nodes) { return deepest_pass(rest, nodes); });
  }

  Launch launch(const Pass& pass) const {
    Launch launch{pass, rows_per_layer(pass), 0, 0, 0, 0, 0, {}};
    lay_out_layer(launch);
    launch.rows_per_unit = layers(launch) * launch.rows_per_layer;
    launch.units = static_cast<unsigned>(ceil_div<int64_t>(pass.transform.rows, launch.rows_per_unit) * pass.tiles);
    launch.threads = threads(launch);
    launch.shared_bytes = shared_bytes(launch);
    return launch;
  }

 private:
  // Small units keep many blocks on a multiprocessor, so that the loads of some overlap the sums of others.
  static constexpr int kResidentUnits = 4;
  static constexpr int kLayerItems = 128;
  static constexpr int kTileSamples = 2048;
  // The most samples in a row or tile, by preference. One level of the longest filter in double fits any GPU at the
  // last.
  static constexpr std::array kSampleLimits{4096, 8192, 1 << kMaxPassLevels, 2048};
  // With fewer units per multiprocessor than this, latency counts and not throughput.
  static constexpr int kUnitsToFill = 4;

  Pass deepest_pass(Transform rest, bool rows_are_nodes) const {
    for (rest.levels = std::min(rest.levels, kMaxPassLevels); rest.levels > 0; --rest.levels) {
      for (const int limit : kSampleLimits) {
        Pass pass = first_pass(rest, rows_are_nodes, {limit, kTileSamples, limit, kQuad});
        if (pass.transform.levels < rest.levels) continue;
        if (pass.tiles > 1) align_tiles(pass);
        if (launch(pass).shared_bytes <= static_cast<size_t>(gpu_.shared_bytes)) return pass;
      }
    }
    throw std::runtime_error("this GPU has too little shared memory for a filter of that length");
  }

  // Tiles that start on a quad of the leaves can move them 16 bytes at a time.
  static void align_tiles(Pass& pass) {
    pass.tile_columns = round_up<int64_t>(pass.tile_columns, kQuad);
    pass.tiles = ceil_div(node_length(pass.transform.length, pass.transform.levels), pass.tile_columns);
  }

  static int node_quads(const Pass& pass, int level) {
    const Transform& transform = pass.transform;
    const int64_t longest_tile = (pass.tile_columns + 2 * halo_columns(transform.taps)) << transform.levels;
    return ceil_div(node_length(static_cast<int>(std::min(transform.length, longest_tile)), level), kQuad);
  }

  // At the last level, which has the most.
  static int row_items(const Pass& pass) {
    return node_quads(pass, pass.transform.levels) << (pass.transform.levels - 1);
  }

  static int filter_values(const Transform& transform) { return 4 * filter_margin(transform.taps); }

  static size_t value_bytes(const Transform& transform) { return element_size(sum_dtype(transform.dtype)); }

  // The most rows that a unit can take without leaving multiprocessors short of work.
  int64_t spare_rows(const Pass& pass) const {
    return std::min(pass.transform.rows, pass.transform.rows * pass.tiles / (kUnitsToFill * gpu_.multiprocessors));
  }

  int rows_per_layer(const Pass& pass) const {
    if (pass.tiles > 1) return 1;
    const int64_t fewest = std::max(1, kWarp / row_items(pass)), most = std::max(1, kLayerItems / row_items(pass));
    return static_cast<int>(std::min(pass.transform.rows, std::clamp(spare_rows(pass), fewest, most)));
  }

  void lay_out_layer(Launch& launch) const {
    const Transform& transform = launch.pass.transform;
    int values = 0;
    // From the leaves up: no level takes more room than the one below it, so it can reuse a deeper level's buffer.
    for (int level = transform.levels; level >= 0; --level) {
      const int quads = node_quads(launch.pass, level);
      const bool reuse = !filter_gradient_ && level + 2 <= transform.levels;
      const int offset = reuse ? launch.levels[level + 2].offset : filter_values(transform) + values;
      launch.levels[level] = {offset, quads, ceil_div<uint32_t>(1u << 31, quads)};
      if (!reuse) values += round_up((launch.rows_per_layer << level) * quads * kQuad, kItemSamples);
    }
    launch.layer_bytes = static_cast<unsigned>(values * value_bytes(transform));
  }

  int layers(const Launch& launch) const {
    // Rows that are nodes differ in the order of their children, so their addresses do not repeat.
    if (launch.pass.rows_are_nodes) return 1;
    const int64_t wanted = spare_rows(launch.pass) / launch.rows_per_layer;
    const int64_t room = gpu_.shared_bytes / kResidentUnits / launch.layer_bytes;
    return static_cast<int>(std::clamp<int64_t>(std::min(wanted, room), 1, kMaxLayers));
  }

  int threads(const Launch& launch) const {
    int threads = launch.rows_per_layer * row_items(launch.pass);
    // On a busy GPU a thread should have more than one item to show for setting up a level.
    const bool one_layer = launch.rows_per_unit == launch.rows_per_layer;
    if (one_layer && threads > kLayerItems && spare_rows(launch.pass) > 0) threads = ceil_div(threads, 2);
    // Every group of taps needs a thread.
    if (filter_gradient_) threads = std::max(threads, 2 * filter_margin(launch.pass.transform.taps) / kItemSamples);
    // Equal rounds, so that no round is nearly empty.
    return round_up(ceil_div(threads, ceil_div(threads, kMaxThreads)), kWarp);
  }

  size_t shared_bytes(const Launch& launch) const {
    const Transform& transform = launch.pass.transform;
    const size_t nodes = size_t{launch.layer_bytes} * (launch.rows_per_unit / launch.rows_per_layer);
    const size_t working = filter_values(transform) * value_bytes(transform) + nodes;
    if (!filter_gradient_) return working;
    const int thread_sums = 2 * gradient_width(fixed_taps(transform)) * gradient_pitch(launch.threads);
    return std::max(working, (thread_sums + std::max(launch.threads, 2 * transform.taps)) * value_bytes(transform));
  }

  Gpu gpu_;
  bool filter_gradient_;
};

}  // namespace wptfast::cuda
