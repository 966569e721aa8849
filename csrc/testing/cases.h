// Shapes that reach the corners of the index rules, the tiling and the pass planning, on any device.
#pragma once

#include <ostream>
#include <vector>

#include "job.h"

namespace wptfast::test {

struct Case {
  int64_t rows;
  int64_t length;
  int levels;
  int taps;
  Dtype dtype = Dtype::kFloat32;
  bool shared_filter = true;
  bool freq_order = true;
  bool repeat_last = true;
  bool unaligned = false;  // every pointer is one element past an aligned address
};

inline std::ostream& operator<<(std::ostream& out, const Case& c) {
  return out << c.rows << " x " << c.length << ", level " << c.levels << ", " << c.taps << " taps, dtype "
             << static_cast<int>(c.dtype) << ", shared_filter " << c.shared_filter << ", freq_order " << c.freq_order
             << ", repeat_last " << c.repeat_last << ", unaligned " << c.unaligned;
}

inline std::vector<Case> awkward_cases() {
  constexpr Dtype kDouble = Dtype::kFloat64, kHalf = Dtype::kFloat16, kBfloat = Dtype::kBfloat16;
  return {
      // The papers' transforms, with few rows and with many.
      {2, 1024, 3, 8},
      {37, 1024, 3, 8},
      {35, 1024, 4, 2, kHalf},
      {3, 1024, 3, 8, kDouble, false, false},
      {17, 512, 3, 16, kBfloat},
      {.rows = 17, .length = 512, .levels = 2, .taps = 8, .unaligned = true},
      // Nodes shorter than the filter, and more levels than the length has.
      {3, 2, 1, 8},
      {2, 64, 6, 16},
      {2, 1, 5, 4},
      {1, 5, 3, kMaxTaps, kDouble},
      {1, 3, 13, 6},
      // Odd nodes.
      {5, 17, 3, 8},
      {3, 1000, 4, 10, kDouble},
      {3, 1001, 4, 12, kHalf, false, true, false, true},
      // Many short rows.
      {601, 32, 2, 8},
      {301, 9, 2, 4, kBfloat},
      // Tiles: aligned, with no halo, with a short last column, with a last tile shorter than the halo.
      {5, 8192, 3, 8},
      {1, 20000, 4, 2, kBfloat},
      {1, 36755, 4, 8},
      {2, 4099, 2, 6, kHalf, false, false, false},
      {1, 9001, 5, 16, kDouble, true, true, true, true},
      // Halos that outgrow fast memory.
      {1, 17001, 9, 8},
      {2, 16512, 6, 24, kHalf, false},
      {1, 4100, 2, kMaxTaps, kDouble},
  };
}

// Every length up to `longest`, with tap counts and options in rotation.
inline std::vector<Case> short_cases(int longest) {
  constexpr int kTapCounts[] = {2, 4, 6, 8, 10, 12, 14, 16, 18, 22, 40};
  std::vector<Case> cases;
  for (int length = 1, i = 0; length <= longest; ++length) {
    for (int levels = 1; levels <= 3; ++levels, ++i) {
      cases.push_back({1 + i % 5, length, levels, kTapCounts[i % std::size(kTapCounts)], static_cast<Dtype>(i % 4),
                       i % 7 < 4, i % 13 < 9, i % 17 < 11, i % 19 < 5});
    }
  }
  return cases;
}

}  // namespace wptfast::test
