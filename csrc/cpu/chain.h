// A chain of stages, each a convolution with optional batch normalisation, ReLU and max-pool: what the kernels are
// given, and where they keep the activations.
//
// The batch is cut into groups of up to 16 windows. Within a group of `width` windows, a channel is one row, in which
// time t of window b lies at t * width + b. A convolution is then a sum of whole rows shifted by multiples of `width`,
// whatever the width: a full group has the batch in the vector lanes, and a single window has time in them.
#pragma once

#include <cstdint>

namespace wptfast::cpu {

// Also the widest vector, in floats. The layout is the same under every instruction set.
constexpr int64_t kGroupWidth = 16;

// The rows of one activation, in floats from the start of a buffer. Between two rows lie at least `halo` floats, which
// hold zeros wherever a convolution reads them as its padding.
struct Rows {
  int64_t channels, length;
  int64_t halo, row_stride, group_stride;
  int64_t offset;
};

// Normalisation of one channel, with the convolution's bias folded in: y = (z - mean) * scale + shift.
struct ChannelNorm {
  float mean, scale, shift, inverse_deviation;
};
constexpr int64_t kNormFloats = sizeof(ChannelNorm) / sizeof(float);

struct ChainStage {
  int64_t kernel;  // padded to keep the length, with the odd zero on the right
  int64_t pool;    // 1 for none
  bool relu;
  double eps, momentum;  // a negative momentum asks for the cumulative average

  Rows input, convolved, output;
  int64_t first_norm;  // index of channel 0 in the table of ChannelNorm, with which every workspace starts

  // Null where the stage has no bias, or no normalisation.
  const float *weight, *bias, *gamma, *beta;
  float *running_mean, *running_var;
  int64_t* batches_tracked;
  float *weight_grad, *bias_grad, *gamma_grad, *beta_grad;
};

struct Chain {
  const ChainStage* stages;
  int64_t count, batch;
  bool average;         // the result is (batch, channels), averaged over time, and otherwise (batch, channels, length)
  int64_t norm_floats;  // the table of ChannelNorm
  int64_t buffer_floats;  // enough for one group of any of the Rows
};

struct ChainKernels {
  // Normalises by the batch, updates the running statistics, and leaves in `saved` what `backward` needs.
  void (*forward)(const Chain&, const float* input, float* output, float* saved);
  // `input_grad` may be null. `scratch` holds two buffers for each group.
  void (*backward)(const Chain&, const float* output_grad, const float* saved, float* input_grad, float* scratch);
  // Normalises by the running statistics. Unless it is null, `features` gets the last stage's input, averaged over
  // time. `scratch` holds the table and two buffers for each worker.
  void (*predict)(const Chain&, const float* input, float* output, float* features, float* scratch, int64_t workers);
};

}  // namespace wptfast::cpu
