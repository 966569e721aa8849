// Takes a batch through a chain's stages (see chain.h). Threads share out outputs, never the terms of a sum, so the
// results do not depend on how many there are.
#include "chain.h"

#include "chain_conv.h"
#include "chain_norm.h"
#include "dispatch.h"

namespace wptfast::cpu::WPTFAST_ISA::chain {
namespace {

// Work is counted in multiply-adds. Below the threshold, waking the pool and moving the rows between the cores' caches
// costs more than it saves.
constexpr int64_t kParallelWork = 1 << 22, kWorkPerValue = 32;

template <class Body>
void share_out(int64_t tasks, int64_t work, const Body& body) {
  if (tasks > 1 && work >= kParallelWork) {
    parallel_for(tasks, body);
  } else {
    body(0, tasks);
  }
}

template <class Body>
void for_each_part(int64_t parts, const Activation& rows, const Body& body) {
  share_out(parts, rows.batch * rows.channels * rows.length * kWorkPerValue, [&](int64_t begin, int64_t end) {
    for (int64_t part = begin; part < end; ++part) body(part);
  });
}

// A row that is shorter than a vector costs as much as a whole one.
int64_t convolution_work(const ChainStage& stage, int64_t batch) {
  const int64_t columns = ceil_div(batch * stage.input.length, kStep) * kStep;
  return columns * stage.input.channels * stage.kernel * stage.output.channels;
}

void convolve_all(const ChainStage& stage, const Taps& taps, const Activation& source, const Activation& target) {
  share_out(target.groups() * row_blocks(target), convolution_work(stage, source.batch),
            [&](int64_t begin, int64_t end) { convolve(taps, source, target, begin, end); });
}

Activation saved_rows(const Chain& chain, const Rows& rows, const float* saved) {
  return {rows, saved + rows.offset, chain.batch};
}

void forward(const Chain& chain, const float* input, float* output, float* saved) {
  const Activation first = saved_rows(chain, chain.stages[0].input, saved);
  for_each_part(first.groups(), first, [&](int64_t group) { gather(input, first, group); });

  for (int64_t index = 0; index < chain.count; ++index) {
    const ChainStage& stage = chain.stages[index];
    const Activation convolved = saved_rows(chain, stage.convolved, saved);
    const Activation activated = saved_rows(chain, stage.output, saved);
    ChannelNorm* norms = reinterpret_cast<ChannelNorm*>(saved) + stage.first_norm;
    convolve_all(stage, forward_taps(stage), saved_rows(chain, stage.input, saved), convolved);
    if (stage.gamma) ++*stage.batches_tracked;
    for_each_part(convolved.channels, convolved, [&](int64_t channel) {
      norms[channel] = stage.gamma ? batch_norm(stage, convolved, channel) : fixed_norm(stage, channel);
      activate(stage, norms[channel], convolved, activated, channel);
    });
  }

  const Activation last = saved_rows(chain, chain.stages[chain.count - 1].output, saved);
  for_each_part(last.groups(), last,
                [&](int64_t group) { (chain.average ? scatter_means : scatter)(last, group, output); });
}

void backward(const Chain& chain, const float* output_grad, const float* saved, float* input_grad, float* scratch) {
  // `flowing` is the gradient of what passes between two stages, and `grad` that of a convolution's result.
  Activation flowing(chain.stages[chain.count - 1].output, scratch, chain.batch);
  float* const grad_buffer = scratch + flowing.groups() * chain.buffer_floats;
  for_each_part(flowing.groups(), flowing,
                [&](int64_t group) { (chain.average ? gather_means : gather)(output_grad, flowing, group); });

  for (int64_t index = chain.count - 1; index >= 0; --index) {
    const ChainStage& stage = chain.stages[index];
    const Activation input = saved_rows(chain, stage.input, saved);
    const Activation convolved = saved_rows(chain, stage.convolved, saved);
    const Activation grad(stage.convolved, grad_buffer, chain.batch);
    const ChannelNorm* norms = reinterpret_cast<const ChannelNorm*>(saved) + stage.first_norm;
    for_each_part(grad.channels, grad, [&](int64_t channel) {
      route_gradient(stage, norms[channel], convolved, flowing, grad, channel);
      normalise_gradient(stage, norms[channel], convolved, grad, channel);
    });
    share_out(column_blocks(stage), convolution_work(stage, chain.batch),
              [&](int64_t begin, int64_t end) { correlate(stage, input, grad, begin, end); });
    if (index == 0 && !input_grad) return;
    flowing = Activation(stage.input, scratch, chain.batch);
    convolve_all(stage, adjoint_taps(stage), grad, flowing);
  }
  for_each_part(flowing.groups(), flowing, [&](int64_t group) { scatter(flowing, group, input_grad); });
}

// Takes one group through every stage while it is in cache.
void predict_group(const Chain& chain, const ChannelNorm* norms, int64_t group, const float* input, float* output,
                   float* features, float* buffers) {
  const int64_t first = group * kGroupWidth, width = smaller(kGroupWidth, chain.batch - first);
  Activation flowing(chain.stages[0].input, buffers, width);
  gather(input + first * flowing.channels * flowing.length, flowing, 0);
  for (int64_t index = 0; index < chain.count; ++index) {
    const ChainStage& stage = chain.stages[index];
    if (features && index == chain.count - 1) scatter_means(flowing, 0, features + first * flowing.channels);
    const Activation convolved(stage.convolved, buffers + chain.buffer_floats, width);
    convolve_all(stage, forward_taps(stage), flowing, convolved);
    flowing = Activation(stage.output, buffers, width);
    for (int64_t channel = 0; channel < flowing.channels; ++channel) {
      activate(stage, norms[stage.first_norm + channel], convolved, flowing, channel);
    }
  }
  if (chain.average) {
    scatter_means(flowing, 0, output + first * flowing.channels);
  } else {
    scatter(flowing, 0, output + first * flowing.channels * flowing.length);
  }
}

void predict(const Chain& chain, const float* input, float* output, float* features, float* scratch, int64_t workers) {
  ChannelNorm* norms = reinterpret_cast<ChannelNorm*>(scratch);
  int64_t work = 0;
  for (int64_t index = 0; index < chain.count; ++index) {
    const ChainStage& stage = chain.stages[index];
    for (int64_t channel = 0; channel < stage.output.channels; ++channel) {
      norms[stage.first_norm + channel] = fixed_norm(stage, channel);
    }
    work += convolution_work(stage, chain.batch);
  }
  const int64_t groups = ceil_div(chain.batch, kGroupWidth);
  share_out(workers, work, [&](int64_t begin, int64_t end) {
    float* buffers = scratch + chain.norm_floats + begin * 2 * chain.buffer_floats;
    for (int64_t group = begin * groups / workers; group < end * groups / workers; ++group) {
      predict_group(chain, norms, group, input, output, features, buffers);
    }
  });
}

}  // namespace
}  // namespace wptfast::cpu::WPTFAST_ISA::chain

namespace wptfast::cpu::WPTFAST_ISA {
extern const ChainKernels chain_kernels = {chain::forward, chain::backward, chain::predict};
}
