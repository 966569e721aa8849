// The convolution of a stage and its two gradients, as register tiles over rows (see chain.h).
#pragma once

#include "chain_rows.h"

namespace wptfast::cpu::WPTFAST_ISA::chain {

// A tile's sums take half the registers. One that overhangs the last channel repeats it instead of branching.
constexpr int kTileRows = 4, kTileColumns = kRegisters / 2 / kTileRows;

// Tap k from source channel s to target channel t is first[t * target_stride + s * source_stride + k], and reads the
// source at time offset first_shift + k * direction.
struct Taps {
  const float* first;
  int64_t kernel, target_stride, source_stride, first_shift, direction;
};

inline Taps forward_taps(const ChainStage& stage) {
  const int64_t kernel = stage.kernel;
  return {stage.weight, kernel, stage.input.channels * kernel, kernel, -((kernel - 1) / 2), 1};
}

inline Taps adjoint_taps(const ChainStage& stage) {
  const Taps taps = forward_taps(stage);
  return {taps.first, taps.kernel, taps.source_stride, taps.target_stride, -taps.first_shift, -1};
}

// Kernel is the tap count, or 0 when it is known only at run time.
template <int Columns, int Kernel>
WPTFAST_INLINE void convolve_tile(const Taps& taps, const float* const (&weights)[kTileRows], const Activation& source,
                                  const float* samples, int64_t tap_step, float* const (&targets)[kTileRows],
                                  int64_t column) {
  Floats sums[kTileRows][Columns] = {};
  for (int64_t channel = 0; channel < source.channels; ++channel) {
    const float* from = samples + channel * source.row_stride + column;
    for (int64_t k = 0; k < (Kernel ? Kernel : taps.kernel); ++k, from += tap_step) {
      Floats x[Columns];
      unrolled<Columns>([&](auto c) WPTFAST_INLINE_LAMBDA { x[c] = in_register(load(from + c * kStep)); });
      unrolled<kTileRows>([&](auto r) WPTFAST_INLINE_LAMBDA {
        const float weight = weights[r][channel * taps.source_stride + k];
        unrolled<Columns>([&](auto c) WPTFAST_INLINE_LAMBDA { sums[r][c] += weight * x[c]; });
      });
    }
  }
  unrolled<kTileRows>([&](auto r) WPTFAST_INLINE_LAMBDA {
    unrolled<Columns>([&](auto c) WPTFAST_INLINE_LAMBDA { store(targets[r] + column + c * kStep, sums[r][c]); });
  });
}

// Computes channels block * kTileRows onwards of one group. The floats after a row's end are left undefined.
template <int Kernel>
void convolve_block(const Taps& taps, const Activation& source, const Activation& target, int64_t group,
                    int64_t block) {
  const float* weights[kTileRows];
  float* targets[kTileRows];
  for (int r = 0; r < kTileRows; ++r) {
    const int64_t channel = smaller(block * kTileRows + r, target.channels - 1);
    weights[r] = taps.first + channel * taps.target_stride;
    targets[r] = target.row(group, channel);
  }
  const int64_t width = source.width(group), tap_step = taps.direction * width, end = source.filled(group);
  const float* samples = source.row(group, 0) + taps.first_shift * width;
  int64_t column = 0;
  for (; column + (kTileColumns - 1) * kStep < end; column += kTileColumns * kStep) {
    convolve_tile<kTileColumns, Kernel>(taps, weights, source, samples, tap_step, targets, column);
  }
  for (; column < end; column += kStep) {
    convolve_tile<1, Kernel>(taps, weights, source, samples, tap_step, targets, column);
  }
}

inline int64_t row_blocks(const Rows& rows) { return ceil_div(rows.channels, kTileRows); }

// Tasks are numbered group by group, row_blocks(target) to each.
inline void convolve(const Taps& taps, const Activation& source, const Activation& target, int64_t begin, int64_t end) {
  const auto block = taps.kernel == 1 ? convolve_block<1> : taps.kernel == 3 ? convolve_block<3> : convolve_block<0>;
  const int64_t blocks = row_blocks(target);
  for (int64_t task = begin; task < end; ++task) block(taps, source, target, task / blocks, task % blocks);
}

// Lane i of vectors[0] becomes the sum of all lanes of vectors[i].
template <int Width = kStep / 2>
WPTFAST_INLINE void sum_each(Floats* vectors) {
  unrolled<Width>([&](auto i) WPTFAST_INLINE_LAMBDA {
    const Floats a = vectors[i], b = vectors[i + Width];
    vectors[i] = shuffle<pick::blocks<Width, 0>>(a, b) + shuffle<pick::blocks<Width, 1>>(a, b);
  });
  if constexpr (Width > 1) sum_each<Width / 2>(vectors);
}

// The weight gradient is a matrix with a row for each output channel and a column for each input channel and tap.
inline int64_t column_blocks(const ChainStage& stage) {
  return ceil_div(stage.input.channels * stage.kernel, kTileColumns);
}

// Adds the share of groups [begin, end) to a tile in each block of rows of the weight gradient; the first group's
// share replaces what is there.
inline void correlate_columns(const ChainStage& stage, const Activation& input, const Activation& grad, int64_t block,
                              int64_t begin, int64_t end) {
  constexpr int kSums = kTileRows * kTileColumns;
  const int64_t columns = input.channels * stage.kernel, first_column = block * kTileColumns;
  int64_t channels[kTileColumns], shifts[kTileColumns];
  for (int c = 0; c < kTileColumns; ++c) {
    const int64_t column = smaller(first_column + c, columns - 1);
    channels[c] = column / stage.kernel;
    shifts[c] = column % stage.kernel - (stage.kernel - 1) / 2;
  }
  for (int64_t first_row = 0; first_row < grad.channels; first_row += kTileRows) {
    Floats sums[kSums] = {};
    for (int64_t group = begin; group < end; ++group) {
      const float *grads[kTileRows], *inputs[kTileColumns];
      unrolled<kTileRows>(
          [&](auto r) WPTFAST_INLINE_LAMBDA { grads[r] = grad.row(group, smaller(first_row + r, grad.channels - 1)); });
      unrolled<kTileColumns>([&](auto c) WPTFAST_INLINE_LAMBDA {
        inputs[c] = input.row(group, channels[c]) + shifts[c] * input.width(group);
      });
      // The zeros after the gradient's rows cancel the lanes past the end.
      for (int64_t i = 0, filled = input.filled(group); i < filled; i += kStep) {
        Floats x[kTileColumns];
        unrolled<kTileColumns>([&](auto c) WPTFAST_INLINE_LAMBDA { x[c] = in_register(load(inputs[c] + i)); });
        unrolled<kTileRows>([&](auto r) WPTFAST_INLINE_LAMBDA {
          const Floats g = in_register(load(grads[r] + i));
          unrolled<kTileColumns>([&](auto c) WPTFAST_INLINE_LAMBDA { sums[r * kTileColumns + c] += g * x[c]; });
        });
      }
    }
    float totals[kSums];
    unrolled<kSums / kStep>([&](auto part) WPTFAST_INLINE_LAMBDA {
      sum_each(sums + part * kStep);
      store(totals + part * kStep, sums[part * kStep]);
    });
    for (int64_t r = 0; r < smaller(kTileRows, grad.channels - first_row); ++r) {
      float* to = stage.weight_grad + (first_row + r) * columns + first_column;
      const float* from = totals + r * kTileColumns;
      if (begin == 0 && first_column + kTileColumns <= columns) {
        std::memcpy(to, from, kTileColumns * sizeof(float));
        continue;
      }
      for (int64_t c = 0; c < smaller(kTileColumns, columns - first_column); ++c) to[c] = from[c] + (begin ? to[c] : 0);
    }
  }
}

// Computes column blocks [begin, end) of the weight gradient. A large batch is taken a few groups at a time, so that
// they stay in cache for all tiles; the order of the additions does not depend on the threads.
inline void correlate(const ChainStage& stage, const Activation& input, const Activation& grad, int64_t begin,
                      int64_t end) {
  constexpr int64_t kTimeStepsAtOnce = 128;
  const int64_t at_once = ceil_div(kTimeStepsAtOnce, input.length), groups = input.groups();
  for (int64_t group = 0; group < groups; group += at_once) {
    for (int64_t block = begin; block < end; ++block) {
      correlate_columns(stage, input, grad, block, group, smaller(group + at_once, groups));
    }
  }
}

}  // namespace wptfast::cpu::WPTFAST_ISA::chain
