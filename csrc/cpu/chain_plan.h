// Lays a chain out for one batch size and length, and runs it on tensors given by address.
#pragma once

#include <tuple>
#include <vector>

#include "chain.h"

namespace wptfast::cpu {

class ChainPlan {
 public:
  // inputs, outputs, kernel, bias, norm, relu, pool, eps, momentum
  using StageSpec = std::tuple<int64_t, int64_t, int64_t, bool, bool, bool, int64_t, double, double>;
  // Stage by stage, those that exist. Parameters: weight, bias, gamma, beta. Statistics: mean, variance, batch count.
  using Addresses = std::vector<uintptr_t>;

  ChainPlan(const std::vector<StageSpec>& specs, bool average, int64_t batch, int64_t length);

  int64_t saved_floats() const { return activation_floats_ + packed_floats_; }

  // `saved` also gets a copy of the parameters, so that `backward` needs nothing else.
  void forward(const Addresses& parameters, const Addresses& statistics, uintptr_t input, uintptr_t output,
               uintptr_t saved) const;
  void backward(uintptr_t output_grad, uintptr_t saved, uintptr_t input_grad, uintptr_t packed_grads) const;
  void predict(const Addresses& parameters, const Addresses& statistics, uintptr_t input, uintptr_t output,
               uintptr_t features, int64_t threads) const;
  void predict_packed(uintptr_t parameters, uintptr_t input, uintptr_t output, uintptr_t features,
                      int64_t threads) const {
    predict(packed(parameters), {}, input, output, features, threads);
  }

 private:
  // The addresses of the parameters, or of their gradients, when they lie end to end from `first`.
  Addresses packed(uintptr_t first) const;
  // A chain whose stages, kept in `storage`, point at these tensors. Statistics and gradients may be null.
  Chain bind(std::vector<ChainStage>& storage, const Addresses& parameters, const Addresses* statistics,
             const Addresses* grads) const;

  std::vector<StageSpec> specs_;
  std::vector<ChainStage> stages_;
  std::vector<int64_t> parameter_sizes_;
  Chain chain_{};
  int64_t groups_, activation_floats_, packed_floats_;
};

}  // namespace wptfast::cpu
