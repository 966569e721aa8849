// Keeps one core's multiply-add units full, as the ceiling for the benchmarks. It is not part of the module.
#define WPTFAST_ISA peak
#include "../cpu/simd.h"

using namespace wptfast::cpu::peak;

// Returns the number of floating-point operations done.
extern "C" double run_multiply_adds(int64_t steps) {
  constexpr int kChains = 12;  // more than the units times their latency
  const Vec<float> factor = in_register(broadcast(0.5f));
  Vec<float> chains[kChains];
  unrolled<kChains>([&](auto i) { chains[i] = broadcast<float>(i); });
  for (int64_t step = 0; step < steps; ++step) {
    unrolled<kChains>([&](auto i) WPTFAST_INLINE_LAMBDA { chains[i] = chains[i] * factor + factor; });
  }
  Vec<float> total{};
  unrolled<kChains>([&](auto i) { total += chains[i]; });
  return sum_lanes(total) > 0 ? 2.0 * steps * kChains * kLanes<float> : 0;
}
