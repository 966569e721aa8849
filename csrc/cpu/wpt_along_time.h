// One level of the transform with consecutive samples in the lanes, for nodes of at least a vector or two.
//
// A node in scratch has its periodic continuation written into a margin on each side, so the loops see no boundary.
#pragma once

#include "wpt_nodes.h"

namespace wptfast::cpu::WPTFAST_ISA::along_time {

template <class T>
constexpr int kMarginStep = 16 / sizeof(T);

template <class T>
WPTFAST_INLINE int margin(int reach) {
  return round_up(reach, kMarginStep<T>);
}

template <class T>
WPTFAST_INLINE void wrap_margins(T* node, int64_t period, int reach) {
  constexpr int step = kMarginStep<T>;
  if (period < step) [[unlikely]] {
    for (int i = 0; i < reach; ++i) node[period + i] = node[i], node[-1 - i] = node[period - 1 - i];
    return;
  }
  // Going outwards, a short period repeats by itself.
#pragma GCC unroll 1
  for (int i = 0; i < reach; i += step) {
    store<T, step>(node + period + i, load<T, step>(node + i));
    store<T, step>(node - step - i, load<T, step>(node + period - step - i));
  }
}

// Readies nodes for `split` and `correlate`.
template <class T>
void extend_parents(const Nodes<T>& nodes, int half_taps, bool repeat_last) {
  const int64_t odd = nodes.length % 2;
  if (!odd && half_taps == 1) return;
  for (int64_t i = 0; i < nodes.count; ++i) {
    if (odd) nodes[i][nodes.length] = repeat_last ? nodes[i][nodes.length - 1] : 0;
    wrap_margins(nodes[i], nodes.length + odd, half_taps - 1);
  }
}

// Readies nodes for `merge`.
template <class T>
void extend_children(const Nodes<T>& nodes, int half_taps) {
  if (half_taps == 1) return;
  for (int64_t i = 0; i < nodes.count; ++i) wrap_margins(nodes[i], nodes.length, half_taps / 2);
}

// Calls step(k, vectors) to cover [0, count) with one or two vectors at a time. The last step overlaps the one before,
// so only a count below one vector is overrun.
template <class T, class Step>
WPTFAST_INLINE void sweep(int64_t count, Step step) {
  constexpr int lanes = kLanes<T>;
  int64_t k = 0;
  for (; k + 2 * lanes <= count; k += 2 * lanes) step(k, std::integral_constant<int, 2>{});
#pragma GCC unroll 1
  for (; k < count; k += lanes) {
    step(k + lanes <= count || k == 0 ? k : count - lanes, std::integral_constant<int, 1>{});
  }
}

// Lane i is the sum of lanes 2i and 2i + 1 of a followed by b.
template <class V>
WPTFAST_INLINE V add_neighbours(V a, V b) {
  return shuffle<pick::evens>(a, b) + shuffle<pick::odds>(a, b);
}

// Writes `children.length` outputs of each child, starting with output `first`.
//
// Multiplying by a repeated pair of taps handles even and odd samples at once, so the node needs no de-interleaving:
// neighbouring lanes are added once, after the last tap.
template <class T>
void split(const Nodes<T>& parents, const Nodes<T>& children, int64_t first, const Filters<T>& filters) {
  constexpr int lanes = kLanes<T>;
  with_half_taps(filters.half_taps, [&](auto half_taps) WPTFAST_INLINE_LAMBDA {
    const auto pairs = held<2>(filters.pairs, half_taps);
    for (int64_t node = 0; node < parents.count; ++node) {
      const T* x = parents[node] + 2 * first - (half_taps - 1);
      T* const out[2] = {children[parents.child(node, 0)], children[parents.child(node, 1)]};
      sweep<T>(children.length, [&](int64_t k, auto vectors) WPTFAST_INLINE_LAMBDA {
        Vec<T> low[2 * vectors], high[2 * vectors];
        unrolled<2 * vectors>([&](auto v) WPTFAST_INLINE_LAMBDA {
          const Vec<T> samples = in_register(load(x + 2 * k + v * lanes));
          low[v] = samples * pairs[0];
          high[v] = samples * pairs[half_taps];
        });
        for (int j = 1; j < half_taps; ++j) {
          unrolled<2 * vectors>([&](auto v) WPTFAST_INLINE_LAMBDA {
            const Vec<T> samples = in_register(load(x + 2 * (k + j) + v * lanes));
            low[v] += samples * pairs[j];
            high[v] += samples * pairs[half_taps + j];
          });
        }
        unrolled<vectors>([&](auto v) WPTFAST_INLINE_LAMBDA {
          store(out[0] + k + v * lanes, add_neighbours(low[2 * v], low[2 * v + 1]));
          store(out[1] + k + v * lanes, add_neighbours(high[2 * v], high[2 * v + 1]));
        });
      });
    }
  });
}

// The adjoint of `split`. Writes `parents.length` samples of each parent, rounded up to even, from sample 2 * `first`.
//
// Samples 2k and 2k + 1 take child[k + taps/4 - t] times taps 2t - shift and the next, where those exist.
template <class T>
void merge(const Nodes<T>& parents, const Nodes<T>& children, int64_t first, const Filters<T>& filters) {
  constexpr int lanes = kLanes<T>;
  with_half_taps(filters.half_taps, [&](auto half_taps) WPTFAST_INLINE_LAMBDA {
    const int shift = 1 - half_taps % 2;
    const auto taps = held<4>(filters.taps, half_taps);
    for (int64_t node = 0; node < parents.count; ++node) {
      const T* const in[2] = {children[parents.child(node, 0)] + first + half_taps / 2,
                              children[parents.child(node, 1)] + first + half_taps / 2};
      T* x = parents[node];
      sweep<T>((parents.length + 1) / 2, [&](int64_t k, auto vectors) WPTFAST_INLINE_LAMBDA {
        Vec<T> even[2][vectors], odd[2][vectors];
        unrolled<2 * vectors>([&](auto i) WPTFAST_INLINE_LAMBDA {
          constexpr int branch = i % 2, v = i / 2;
          const T* child = in[branch] + k + v * lanes;
          const int first_tap = branch * 2 * half_taps;
          even[branch][v] = load(child - shift * half_taps) * taps[first_tap + shift * (2 * half_taps - 1)];
          odd[branch][v] = load(child) * taps[first_tap + 1 - shift];
        });
        for (int t = 1; t < half_taps; ++t) {
          unrolled<2 * vectors>([&](auto i) WPTFAST_INLINE_LAMBDA {
            constexpr int branch = i % 2, v = i / 2;
            const int tap = branch * 2 * half_taps + 2 * t - shift;
            const Vec<T> child = in_register(load(in[branch] + k + v * lanes - t));
            even[branch][v] += child * taps[tap];
            odd[branch][v] += child * taps[tap + 1];
          });
        }
        unrolled<vectors>([&](auto v) WPTFAST_INLINE_LAMBDA {
          const Vec<T> evens = even[0][v] + even[1][v], odds = odd[0][v] + odd[1][v];
          store(x + 2 * (k + v * lanes), shuffle<pick::zip<0>>(evens, odds));
          store(x + 2 * (k + v * lanes) + lanes, shuffle<pick::zip<1>>(evens, odds));
        });
      });
    }
  });
}

// Adds outputs [begin, end) of the children to the gradient of `Pairs` pairs of taps, starting with `first_pair`.
template <int Pairs, class T>
void correlate_pairs(const Nodes<T>& parents, const Nodes<T>& grads, int64_t begin, int64_t end, int first_pair,
                     const Filters<T>& filters) {
  constexpr int lanes = kLanes<T>;
  Vec<T> sums[2][Pairs] = {};
  for (int64_t node = 0; node < parents.count; ++node) {
    const T* x = parents[node] - (filters.half_taps - 1) + 2 * first_pair;
    const T *low = grads[parents.child(node, 0)], *high = grads[parents.child(node, 1)];
    // Each gradient goes to two lanes, beside the even and the odd sample that it meets.
    const auto add = [&](int64_t k, auto keep) WPTFAST_INLINE_LAMBDA {
      const Vec<T> g[2] = {load(low + k), load(high + k)};
      unrolled<2>([&](auto half) WPTFAST_INLINE_LAMBDA {
        const Vec<T> twice[2] = {keep(half, shuffle<pick::twice<half>>(g[0], g[0])),
                                 keep(half, shuffle<pick::twice<half>>(g[1], g[1]))};
        unrolled<Pairs>([&](auto j) WPTFAST_INLINE_LAMBDA {
          const Vec<T> samples = in_register(keep(half, load(x + 2 * (k + j) + half * lanes)));
          sums[0][j] += samples * twice[0];
          sums[1][j] += samples * twice[1];
        });
      });
    };
    int64_t k = begin;
    for (; k + lanes <= end; k += lanes) add(k, [](int, Vec<T> all) WPTFAST_INLINE_LAMBDA { return all; });
    if (k == end) continue;
    add(k, [left = static_cast<int>(end - k)](int half, Vec<T> some)
               WPTFAST_INLINE_LAMBDA { return lane_numbers<T>() < 2 * left - half * lanes ? some : Vec<T>{}; });
  }
  unrolled<4 * Pairs>([&](auto i) WPTFAST_INLINE_LAMBDA {
    constexpr int branch = i % 2, parity = i / 2 % 2, j = i / 4;
    filters.sums[2 * (branch * filters.half_taps + first_pair + j) + parity] +=
        (lane_numbers<T>() & 1) == parity ? sums[branch][j] : Vec<T>{};
  });
}

template <class T>
void correlate(const Nodes<T>& parents, const Nodes<T>& grads, int64_t begin, int64_t end, const Filters<T>& filters) {
  constexpr decltype(&correlate_pairs<1, T>) by_count[] = {correlate_pairs<1, T>, correlate_pairs<2, T>,
                                                           correlate_pairs<3, T>, correlate_pairs<4, T>};
  for (int pair = 0; pair < filters.half_taps; pair += 4) {
    by_count[filters.half_taps - pair < 4 ? filters.half_taps - pair - 1 : 3](parents, grads, begin, end, pair,
                                                                              filters);
  }
}

}  // namespace wptfast::cpu::WPTFAST_ISA::along_time
