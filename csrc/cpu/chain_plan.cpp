#include "chain_plan.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <stdexcept>

#include "dispatch.h"

namespace wptfast::cpu {

WPTFAST_DECLARE_KERNEL(extern const ChainKernels chain_kernels)

namespace {

int64_t round_up(int64_t floats) { return (floats + kGroupWidth - 1) / kGroupWidth * kGroupWidth; }

float* floats(uintptr_t address) { return reinterpret_cast<float*>(address); }

// Uninitialised floats that start on a cache line.
class Scratch {
 public:
  explicit Scratch(int64_t count) : block_(new float[count + kGroupWidth]) {}
  float* get() const { return block_.get() + -reinterpret_cast<uintptr_t>(block_.get()) / sizeof(float) % kGroupWidth; }

 private:
  std::unique_ptr<float[]> block_;
};

// Hands out a list of addresses in order; all are null when there is no list.
struct Cursor {
  const ChainPlan::Addresses* addresses;
  size_t used = 0;

  float* next() {
    if (!addresses) return nullptr;
    if (!addresses->at(used)) throw std::invalid_argument("a tensor of the chain has no storage");
    return floats((*addresses)[used++]);
  }
};

}  // namespace

ChainPlan::ChainPlan(const std::vector<StageSpec>& specs, bool average, int64_t batch, int64_t length)
    : specs_(specs), groups_(round_up(batch) / kGroupWidth) {
  if (specs.empty() || batch < 1) throw std::invalid_argument("a chain needs a stage and a window");
  int64_t all_channels = 0;
  for (const StageSpec& spec : specs) all_channels += std::get<1>(spec);
  chain_ = {nullptr, static_cast<int64_t>(specs.size()), batch, average, round_up(all_channels * kNormFloats), 0};
  activation_floats_ = chain_.norm_floats;

  // A halo is never shorter than a vector, so that loads and stores may overrun a row's end.
  const int64_t width = std::min(batch, kGroupWidth);
  const auto allocate = [&](int64_t channels, int64_t kernel) {
    if (channels < 1 || kernel < 1 || length < 1) throw std::invalid_argument("a stage of the chain is empty");
    const int64_t halo = std::max(round_up(kernel / 2 * width), kGroupWidth);
    const int64_t row_stride = round_up(length * width) + halo;
    const Rows rows{channels, length, halo, row_stride, halo + channels * row_stride, activation_floats_};
    activation_floats_ += groups_ * rows.group_stride;
    chain_.buffer_floats = std::max(chain_.buffer_floats, rows.group_stride);
    return rows;
  };

  Rows flowing = allocate(std::get<0>(specs[0]), std::get<2>(specs[0]));
  int64_t first_norm = 0;
  for (size_t index = 0; index < specs.size(); ++index) {
    const auto [inputs, outputs, kernel, bias, norm, relu, pool, eps, momentum] = specs[index];
    if (inputs != flowing.channels || pool < 1) throw std::invalid_argument("the chain's stages do not fit together");
    ChainStage& stage = stages_.emplace_back();
    stage.kernel = kernel, stage.pool = pool, stage.relu = relu, stage.eps = eps, stage.momentum = momentum;
    stage.input = flowing;
    stage.convolved = allocate(outputs, kernel);
    length /= pool;
    stage.output = flowing = allocate(outputs, index + 1 < specs.size() ? std::get<2>(specs[index + 1]) : 1);
    stage.first_norm = first_norm;
    first_norm += outputs;
    parameter_sizes_.push_back(outputs * inputs * kernel);
    parameter_sizes_.insert(parameter_sizes_.end(), bias + 2 * norm, outputs);
  }
  packed_floats_ = std::reduce(parameter_sizes_.begin(), parameter_sizes_.end());
}

ChainPlan::Addresses ChainPlan::packed(uintptr_t first) const {
  Addresses addresses;
  addresses.reserve(parameter_sizes_.size());
  for (const int64_t size : parameter_sizes_) {
    addresses.push_back(first);
    first += size * sizeof(float);
  }
  return addresses;
}

Chain ChainPlan::bind(std::vector<ChainStage>& storage, const Addresses& parameters, const Addresses* statistics,
                      const Addresses* grads) const {
  storage = stages_;
  Cursor parameter{&parameters}, statistic{statistics}, grad{grads};
  for (size_t index = 0; index < storage.size(); ++index) {
    ChainStage& stage = storage[index];
    const bool bias = std::get<3>(specs_[index]), norm = std::get<4>(specs_[index]);
    stage.weight = parameter.next(), stage.weight_grad = grad.next();
    if (bias) stage.bias = parameter.next(), stage.bias_grad = grad.next();
    if (!norm) continue;
    stage.gamma = parameter.next(), stage.gamma_grad = grad.next();
    stage.beta = parameter.next(), stage.beta_grad = grad.next();
    stage.running_mean = statistic.next();
    stage.running_var = statistic.next();
    stage.batches_tracked = reinterpret_cast<int64_t*>(statistic.next());
  }
  Chain chain = chain_;
  chain.stages = storage.data();
  return chain;
}

void ChainPlan::forward(const Addresses& parameters, const Addresses& statistics, uintptr_t input, uintptr_t output,
                        uintptr_t saved) const {
  std::vector<ChainStage> storage;
  const Chain chain = bind(storage, parameters, &statistics, nullptr);
  WPTFAST_KERNEL(chain_kernels).forward(chain, floats(input), floats(output), floats(saved));
  float* copy = floats(saved) + activation_floats_;
  for (size_t i = 0; i < parameter_sizes_.size(); ++i)
    copy = std::copy_n(floats(parameters[i]), parameter_sizes_[i], copy);
}

void ChainPlan::backward(uintptr_t output_grad, uintptr_t saved, uintptr_t input_grad, uintptr_t packed_grads) const {
  std::vector<ChainStage> storage;
  const Addresses grads = packed(packed_grads);
  const Chain chain = bind(storage, packed(saved + activation_floats_ * sizeof(float)), nullptr, &grads);
  const Scratch scratch(2 * groups_ * chain.buffer_floats);
  WPTFAST_KERNEL(chain_kernels).backward(chain, floats(output_grad), floats(saved), floats(input_grad), scratch.get());
}

void ChainPlan::predict(const Addresses& parameters, const Addresses& statistics, uintptr_t input, uintptr_t output,
                        uintptr_t features, int64_t threads) const {
  std::vector<ChainStage> storage;
  const Chain chain = bind(storage, parameters, &statistics, nullptr);
  const int64_t workers = std::clamp<int64_t>(threads, 1, groups_);
  const Scratch scratch(chain.norm_floats + 2 * workers * chain.buffer_floats);
  WPTFAST_KERNEL(chain_kernels).predict(chain, floats(input), floats(output), floats(features), scratch.get(), workers);
}

}  // namespace wptfast::cpu
