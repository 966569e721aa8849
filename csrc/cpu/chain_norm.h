// What follows a stage's convolution, one channel at a time: normalisation, ReLU and max-pool, and their gradient.
//
// Pooling moves whole vectors even when a group is narrower than one. The surplus lanes land on the next time step,
// which is written afterwards; for the same reason a group's vectors are taken last to first.
#pragma once

#include "chain_rows.h"

namespace wptfast::cpu::WPTFAST_ISA::chain {

inline float bias_of(const ChainStage& stage, int64_t channel) { return stage.bias ? stage.bias[channel] : 0; }

inline ChannelNorm norm_by(const ChainStage& stage, int64_t channel, double mean, double variance) {
  const float inverse_deviation = 1 / __builtin_sqrtf(static_cast<float>(variance + stage.eps));
  return {static_cast<float>(mean), stage.gamma[channel] * inverse_deviation, stage.beta[channel], inverse_deviation};
}

inline ChannelNorm fixed_norm(const ChainStage& stage, int64_t channel) {
  if (!stage.gamma) return {0, 1, bias_of(stage, channel), 1};
  return norm_by(stage, channel, stage.running_mean[channel] - bias_of(stage, channel), stage.running_var[channel]);
}

// The sum of term(group, offset) over a channel. Partial sums move to double precision before they grow long.
template <class Term>
WPTFAST_INLINE double sum_channel(const Activation& rows, Term&& term) {
  constexpr int64_t kPartial = 2048;
  double total = 0;
  for (int64_t group = 0; group < rows.groups(); ++group) {
    for (int64_t start = 0; start < rows.filled(group); start += kPartial) {
      Floats sum{};
      for_each_vector(smaller(kPartial, rows.filled(group) - start),
                      [&](int64_t i, auto keep) { sum += keep(term(group, start + i)); });
      total += sum_lanes(sum);
    }
  }
  return total;
}

// Also updates the channel's running statistics, which are all that the convolution's bias affects.
inline ChannelNorm batch_norm(const ChainStage& stage, const Activation& convolved, int64_t channel) {
  const double count = static_cast<double>(convolved.batch * convolved.length);
  const auto value = [&](int64_t group, int64_t i) { return load(convolved.row(group, channel) + i); };
  const double mean = sum_channel(convolved, value) / count;
  const double squares = sum_channel(convolved, [&](int64_t group, int64_t i) {
    const Floats deviation = value(group, i) - static_cast<float>(mean);
    return deviation * deviation;
  });
  const double share = stage.momentum < 0 ? 1.0 / static_cast<double>(*stage.batches_tracked) : stage.momentum;
  const auto blend = [&](float& running, double now) {
    running = static_cast<float>((1 - share) * running + share * now);
  };
  blend(stage.running_mean[channel], mean + bias_of(stage, channel));
  blend(stage.running_var[channel], squares / (count - 1));
  return norm_by(stage, channel, mean, squares / count);
}

// The comparisons are torch's: ReLU and the pool keep a NaN, and the first of equal values wins the pool.
struct Activator {
  float mean, scale, shift;
  float floor;  // NaN, which no value is below, when the stage has no ReLU

  Activator(const ChainStage& stage, const ChannelNorm& norm)
      : mean(norm.mean), scale(norm.scale), shift(norm.shift), floor(stage.relu ? 0 : __builtin_nanf("")) {}

  WPTFAST_INLINE Floats normalised(const float* from) const { return (load(from) - mean) * scale + shift; }
  WPTFAST_INLINE Floats rectified(Floats y) const { return y < floor ? Floats{} : y; }
  WPTFAST_INLINE Floats passed(Floats y, Floats grad) const { return y <= floor ? Floats{} : grad; }

  // The largest of `pool` normalised vectors that lie `width` apart, and its position among them.
  WPTFAST_INLINE Floats largest(const float* from, int64_t pool, int64_t width, Ints& position) const {
    Floats best = normalised(from);
    position = Ints{};
    for (int32_t j = 1; j < pool; ++j) {
      const Floats y = normalised(from + j * width);
      const Ints wins = (y > best) | (y != y);
      best = wins ? y : best;
      position = wins ? broadcast(j) : position;
    }
    return best;
  }
};

inline void activate(const ChainStage& stage, const ChannelNorm& norm, const Activation& convolved,
                     const Activation& output, int64_t channel) {
  const Activator activator(stage, norm);
  const int64_t pool = stage.pool, length = output.length;
  for (int64_t group = 0; group < output.groups(); ++group) {
    const float* from = convolved.row(group, channel);
    float* to = output.row(group, channel);
    const int64_t width = output.width(group), last = (width - 1) / kStep * kStep;
    if (pool == 1) {
      for (int64_t i = 0; i < length * width; i += kStep)
        store(to + i, activator.rectified(activator.normalised(from + i)));
    } else {
      for (int64_t t = 0; t < length; ++t) {
        for (int64_t b = last; b >= 0; b -= kStep) {
          Ints position;
          store(to + t * width + b,
                activator.rectified(activator.largest(from + t * pool * width + b, pool, width, position)));
        }
      }
    }
    output.pad(group, channel, length * width);
  }
}

// Takes the gradient of a stage's output back through the pool and the ReLU.
inline void route_gradient(const ChainStage& stage, const ChannelNorm& norm, const Activation& convolved,
                           const Activation& output_grad, const Activation& grad, int64_t channel) {
  const Activator activator(stage, norm);
  const int64_t pool = stage.pool, length = output_grad.length;
  for (int64_t group = 0; group < grad.groups(); ++group) {
    const float *values = convolved.row(group, channel), *from = output_grad.row(group, channel);
    float* to = grad.row(group, channel);
    const int64_t width = grad.width(group), last = (width - 1) / kStep * kStep;
    if (pool == 1) {
      for (int64_t i = 0; i < length * width; i += kStep) {
        store(to + i, activator.passed(activator.normalised(values + i), load(from + i)));
      }
    } else {
      for (int64_t t = 0; t < length; ++t) {
        for (int64_t b = last; b >= 0; b -= kStep) {
          const int64_t first = t * pool * width + b;
          Ints position;
          const Floats best = activator.largest(values + first, pool, width, position);
          const Floats passed = activator.passed(best, load(from + t * width + b));
          for (int32_t j = 0; j < pool; ++j) store(to + first + j * width, position == j ? passed : Floats{});
        }
      }
    }
    grad.pad(group, channel, length * pool * width);
  }
}

// Takes `grad` back through the normalisation in place, and writes the gradients of the channel's own parameters.
inline void normalise_gradient(const ChainStage& stage, const ChannelNorm& norm, const Activation& convolved,
                               const Activation& grad, int64_t channel) {
  const auto gradient = [&](int64_t group, int64_t i) { return load(grad.row(group, channel) + i); };
  const double sum = sum_channel(grad, gradient);
  if (!stage.gamma) {
    if (stage.bias) stage.bias_grad[channel] = static_cast<float>(sum);
    return;
  }
  const float mean = norm.mean, scale = norm.scale, inverse_deviation = norm.inverse_deviation;
  const double gamma_grad = inverse_deviation * sum_channel(grad, [&](int64_t group, int64_t i) {
                              return gradient(group, i) * (load(convolved.row(group, channel) + i) - mean);
                            });
  stage.beta_grad[channel] = static_cast<float>(sum);
  stage.gamma_grad[channel] = static_cast<float>(gamma_grad);
  // Subtracting the batch's mean removes the bias, so its gradient is zero; the product keeps a NaN.
  if (stage.bias) stage.bias_grad[channel] = static_cast<float>(0 * gamma_grad);

  const double count = static_cast<double>(grad.batch * grad.length);
  const float offset = static_cast<float>(sum / count),
              slope = static_cast<float>(gamma_grad * inverse_deviation / count);
  for (int64_t group = 0; group < grad.groups(); ++group) {
    const float* values = convolved.row(group, channel);
    float* row = grad.row(group, channel);
    for_each_vector(grad.filled(group), [=](int64_t i, auto keep) {
      store(row + i, keep((load(row + i) - offset - (load(values + i) - mean) * slope) * scale));
    });
  }
}

}  // namespace wptfast::cpu::WPTFAST_ISA::chain
