// Addressing the rows of a chain (see chain.h), and moving tensors into and out of them.
#pragma once

#include "chain.h"
#include "simd.h"

namespace wptfast::cpu::WPTFAST_ISA::chain {

using Floats = Vec<float>;
using Ints = Vec<int32_t>;
constexpr int kStep = kLanes<float>;

WPTFAST_INLINE int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }
WPTFAST_INLINE int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }

// Rows in memory, for `batch` windows.
struct Activation : Rows {
  float* first_row;
  int64_t batch;

  Activation(const Rows& rows, const float* buffer, int64_t windows)
      : Rows(rows), first_row(const_cast<float*>(buffer) + rows.halo), batch(windows) {}

  int64_t groups() const { return ceil_div(batch, kGroupWidth); }
  int64_t width(int64_t group) const { return smaller(kGroupWidth, batch - group * kGroupWidth); }
  int64_t filled(int64_t group) const { return length * width(group); }
  float* row(int64_t group, int64_t channel) const { return first_row + group * group_stride + channel * row_stride; }

  // Zeroes a row from `from` up to the next row. The first row also answers for the halo before it.
  void pad(int64_t group, int64_t channel, int64_t from) const {
    float* const start = row(group, channel);
    for (int64_t i = from; i < row_stride - kStep; i += kStep) store(start + i, Floats{});
    store(start + row_stride - kStep, Floats{});
    if (channel == 0) std::memset(start - halo, 0, halo * sizeof(float));
  }
};

// Calls body(offset, keep) for the vectors that cover `count` floats; keep(vector) zeroes the lanes past the end.
template <class Body>
WPTFAST_INLINE void for_each_vector(int64_t count, Body&& body) {
  int64_t i = 0;
  for (; i + kStep <= count; i += kStep) body(i, [](Floats vector) { return vector; });
  if (i == count) return;
  body(i, [&](Floats vector) { return lane_numbers<float>() < static_cast<int32_t>(count - i) ? vector : Floats{}; });
}

// to[column][row] = from[row][column]
inline void transpose_matrix(const float* from, int64_t from_stride, int64_t rows, int64_t columns, float* to,
                             int64_t to_stride) {
  if ((rows == 1 && to_stride == 1) || (columns == 1 && from_stride == 1)) {
    std::memcpy(to, from, rows * columns * sizeof(float));
    return;
  }
  const int64_t tiled_rows = rows / kStep * kStep, tiled_columns = columns / kStep * kStep;
  for (int64_t row = 0; row < tiled_rows; row += kStep) {
    for (int64_t column = 0; column < tiled_columns; column += kStep) {
      Floats tile[kStep];
      unrolled<kStep>([&](auto i) WPTFAST_INLINE_LAMBDA { tile[i] = load(from + (row + i) * from_stride + column); });
      transpose(tile);
      unrolled<kStep>([&](auto i) WPTFAST_INLINE_LAMBDA { store(to + (column + i) * to_stride + row, tile[i]); });
    }
  }
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = row < tiled_rows ? tiled_columns : 0; column < columns; ++column) {
      to[column * to_stride + row] = from[row * from_stride + column];
    }
  }
}

// Fills one group from a (batch, channels, length) tensor.
inline void gather(const float* tensor, const Activation& to, int64_t group) {
  const int64_t window = to.channels * to.length, width = to.width(group);
  for (int64_t channel = 0; channel < to.channels; ++channel) {
    const float* from = tensor + group * kGroupWidth * window + channel * to.length;
    transpose_matrix(from, window, width, to.length, to.row(group, channel), width);
    to.pad(group, channel, to.filled(group));
  }
}

inline void scatter(const Activation& from, int64_t group, float* tensor) {
  const int64_t window = from.channels * from.length, width = from.width(group);
  for (int64_t channel = 0; channel < from.channels; ++channel) {
    float* to = tensor + group * kGroupWidth * window + channel * from.length;
    transpose_matrix(from.row(group, channel), width, from.length, width, to, window);
  }
}

// Writes the means over time of one group to a (batch, channels) tensor.
inline void scatter_means(const Activation& from, int64_t group, float* tensor) {
  const int64_t width = from.width(group);
  for (int64_t channel = 0; channel < from.channels; ++channel) {
    for (int64_t first = 0; first < width; first += kStep) {
      Floats mean{};
      for (int64_t t = 0; t < from.length; ++t) mean += load(from.row(group, channel) + t * width + first);
      mean /= static_cast<float>(from.length);
      for (int64_t b = first; b < smaller(first + kStep, width); ++b) {
        tensor[(group * kGroupWidth + b) * from.channels + channel] = mean[b - first];
      }
    }
  }
}

// The adjoint of scatter_means.
inline void gather_means(const float* tensor, const Activation& to, int64_t group) {
  const int64_t width = to.width(group);
  for (int64_t channel = 0; channel < to.channels; ++channel) {
    float share[kGroupWidth] = {};
    for (int64_t b = 0; b < width; ++b) {
      share[b] = tensor[(group * kGroupWidth + b) * to.channels + channel] / static_cast<float>(to.length);
    }
    for (int64_t t = 0; t < to.length; ++t) std::memcpy(to.row(group, channel) + t * width, share, sizeof share);
  }
}

}  // namespace wptfast::cpu::WPTFAST_ISA::chain
