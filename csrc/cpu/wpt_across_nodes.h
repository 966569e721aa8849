// One level of the transform with one subtree in each lane, for nodes too short to fill a vector.
//
// A sample is a whole vector, so these are the scalar loops, with a table for the periodic index.
#pragma once

#include "wpt_nodes.h"

namespace wptfast::cpu::WPTFAST_ISA::across_nodes {

// Calls body(offset) for squares of lanes x lanes that cover a length; the last overlaps unless the length is less.
template <class T, class Body>
WPTFAST_INLINE void for_each_square(int64_t length, Body body) {
  for (int64_t i = 0; i < length; i += kLanes<T>) body(i + kLanes<T> <= length || i == 0 ? i : length - kLanes<T>);
}

// Puts nodes `first` and on in the lanes of `samples`; lanes with no node are zero.
template <class T>
void to_lanes(const Nodes<T>& nodes, int64_t first, Vec<T>* samples) {
  const auto squares = [&](auto present) WPTFAST_INLINE_LAMBDA {
    for_each_square<T>(nodes.length, [&](int64_t i) WPTFAST_INLINE_LAMBDA {
      Vec<T> square[kLanes<T>];
      unrolled<kLanes<T>>([&](auto lane) WPTFAST_INLINE_LAMBDA {
        square[lane] = lane < present ? load(nodes[first + lane] + i) : Vec<T>{};
      });
      transpose(square);
      unrolled<kLanes<T>>([&](auto j) WPTFAST_INLINE_LAMBDA { samples[i + j] = square[j]; });
    });
  };
  first + kLanes<T> <= nodes.count ? squares(std::integral_constant<int, kLanes<T>>{}) : squares(nodes.count - first);
}

template <class T>
void from_lanes(const Nodes<T>& nodes, int64_t first, const Vec<T>* samples) {
  const auto squares = [&](auto present) WPTFAST_INLINE_LAMBDA {
    for_each_square<T>(nodes.length, [&](int64_t i) WPTFAST_INLINE_LAMBDA {
      Vec<T> square[kLanes<T>];
      unrolled<kLanes<T>>([&](auto j) WPTFAST_INLINE_LAMBDA { square[j] = samples[i + j]; });
      transpose(square);
      unrolled<kLanes<T>>([&](auto lane) WPTFAST_INLINE_LAMBDA {
        if (lane < present) store(nodes[first + lane] + i, square[lane]);
      });
    });
  };
  first + kLanes<T> <= nodes.count ? squares(std::integral_constant<int, kLanes<T>>{}) : squares(nodes.count - first);
}

// Below the roots every lane has its children in the same order; the roots' differ by lane, and this exchanges them.
template <class T>
void order_roots_children(const Nodes<T>& roots, int64_t first, const Nodes<Vec<T>>& children) {
  if (!roots.freq_order) return;
  const auto swapped = (lane_numbers<T>() & 1) != static_cast<int>(roots.child(first, 0) & 1);
  for (int64_t k = 0; k < children.length; ++k) {
    const Vec<T> low = children[0][k], high = children[1][k];
    children[0][k] = swapped ? high : low;
    children[1][k] = swapped ? low : high;
  }
}

// table[i] = (i - before) mod period
inline void fill_periodic_table(int32_t* table, int64_t size, int before, int64_t period) {
  int32_t index = wrap<int32_t>(-before, static_cast<int32_t>(period));
  for (int64_t i = 0; i < size; ++i) {
    table[i] = index;
    index = index + 1 == period ? 0 : index + 1;
  }
}

template <class V>
void extend_parents(const Nodes<V>& nodes, bool repeat_last) {
  if (nodes.length % 2 == 0) return;
  for (int64_t i = 0; i < nodes.count; ++i) nodes[i][nodes.length] = repeat_last ? nodes[i][nodes.length - 1] : V{};
}

// Calls step(k, outputs) to cover [0, count) with as many outputs at a time as hide the latency of a multiply-add.
template <class Step>
WPTFAST_INLINE void sweep(int64_t count, Step step) {
  int64_t k = 0;
  for (; k + 4 <= count; k += 4) step(k, std::integral_constant<int, 4>{});
#pragma GCC unroll 1
  for (; k < count; ++k) step(k, std::integral_constant<int, 1>{});
}

// `samples[2k + i]` is the sample that tap i reads for output k.
template <class T>
void split(const Nodes<Vec<T>>& parents, const Nodes<Vec<T>>& children, const int32_t* samples,
           const Filters<T>& filters) {
  with_half_taps(filters.half_taps, [&](auto half_taps) WPTFAST_INLINE_LAMBDA {
    const auto taps = held<4>(filters.taps, half_taps);
    for (int64_t node = 0; node < parents.count; ++node) {
      const Vec<T>* x = parents[node];
      Vec<T>* const out[2] = {children[parents.child(node, 0)], children[parents.child(node, 1)]};
      sweep(children.length, [&](int64_t k, auto outputs) WPTFAST_INLINE_LAMBDA {
        Vec<T> low[outputs] = {}, high[outputs] = {};
        for (int i = 0; i < 2 * half_taps; ++i) {
          unrolled<outputs>([&](auto o) WPTFAST_INLINE_LAMBDA {
            const Vec<T> sample = in_register(x[samples[2 * (k + o) + i]]);
            low[o] += sample * taps[i];
            high[o] += sample * taps[2 * half_taps + i];
          });
        }
        unrolled<outputs>([&](auto o) WPTFAST_INLINE_LAMBDA { out[0][k + o] = low[o], out[1][k + o] = high[o]; });
      });
    }
  });
}

// The adjoint of `split`. `outputs[k + i]` is output (k + i - taps/4) mod the children's length.
template <class T>
void merge(const Nodes<Vec<T>>& parents, const Nodes<Vec<T>>& children, const int32_t* outputs,
           const Filters<T>& filters) {
  with_half_taps(filters.half_taps, [&](auto half_taps) WPTFAST_INLINE_LAMBDA {
    const int shift = 1 - half_taps % 2;
    const auto taps = held<4>(filters.taps, half_taps);
    for (int64_t node = 0; node < parents.count; ++node) {
      const Vec<T>* const in[2] = {children[parents.child(node, 0)], children[parents.child(node, 1)]};
      Vec<T>* x = parents[node];
      sweep(children.length, [&](int64_t k, auto pairs) WPTFAST_INLINE_LAMBDA {
        Vec<T> even[pairs] = {}, odd[pairs] = {};
        for (int j = 0; j < half_taps; ++j) {
          unrolled<2 * pairs>([&](auto i) WPTFAST_INLINE_LAMBDA {
            constexpr int branch = i / pairs, p = i % pairs;
            const int tap = branch * 2 * half_taps + 2 * j;
            const int32_t* output = outputs + k + p + half_taps - 1 - j;
            even[p] += in[branch][output[0]] * taps[tap + shift];
            odd[p] += in[branch][output[shift]] * taps[tap + 1 - shift];
          });
        }
        unrolled<pairs>([&](auto p) WPTFAST_INLINE_LAMBDA { x[2 * (k + p)] = even[p], x[2 * (k + p) + 1] = odd[p]; });
      });
    }
  });
}

template <int Taps, class T>
void correlate_taps(const Nodes<Vec<T>>& parents, const Nodes<Vec<T>>& grads, const int32_t* samples, int first_tap,
                    const Filters<T>& filters) {
  Vec<T> sums[2][Taps] = {};
  for (int64_t node = 0; node < parents.count; ++node) {
    const Vec<T>*x = parents[node], *low = grads[parents.child(node, 0)], *high = grads[parents.child(node, 1)];
    for (int64_t k = 0; k < grads.length; ++k) {
      const Vec<T> g[2] = {in_register(low[k]), in_register(high[k])};
      unrolled<Taps>([&](auto i) WPTFAST_INLINE_LAMBDA {
        const Vec<T> sample = in_register(x[samples[2 * k + first_tap + i]]);
        sums[0][i] += sample * g[0];
        sums[1][i] += sample * g[1];
      });
    }
  }
  unrolled<2 * Taps>([&](auto i) WPTFAST_INLINE_LAMBDA {
    filters.sums[i / Taps * 2 * filters.half_taps + first_tap + i % Taps] += sums[i / Taps][i % Taps];
  });
}

// Adds this level's part of the filter gradient. `samples` is the table of `split`.
template <class T>
void correlate(const Nodes<Vec<T>>& parents, const Nodes<Vec<T>>& grads, const int32_t* samples,
               const Filters<T>& filters) {
  int tap = 0;
  for (; tap + 4 <= 2 * filters.half_taps; tap += 4) correlate_taps<4>(parents, grads, samples, tap, filters);
  if (tap < 2 * filters.half_taps) correlate_taps<2>(parents, grads, samples, tap, filters);
}

}  // namespace wptfast::cpu::WPTFAST_ISA::across_nodes
