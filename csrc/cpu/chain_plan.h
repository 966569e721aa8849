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

  int64_t saved_floats() const { return saved_floats_; }
  int64_t backward_floats() const { return 2 * groups_ * chain_.buffer_floats; }
  int64_t predict_floats(int64_t workers) const { return chain_.norm_floats + 2 * workers * chain_.buffer_floats; }

  // The addresses of the parameters, or of their gradients, when they lie end to end from `first`.
  Addresses packed(uintptr_t first) const;

  void forward(const Addresses& parameters, const Addresses& statistics, uintptr_t input, uintptr_t output,
               uintptr_t saved) const;
  void backward(const Addresses& parameters, uintptr_t output_grad, uintptr_t saved, uintptr_t input_grad,
                uintptr_t packed_grads, uintptr_t scratch) const;
  void predict(const Addresses& parameters, const Addresses& statistics, uintptr_t input, uintptr_t output,
               uintptr_t scratch, int64_t workers) const;

 private:
  // A chain whose stages, kept in `storage`, point at these tensors. Statistics and gradients may be null.
  Chain bind(std::vector<ChainStage>& storage, const Addresses& parameters, const Addresses* statistics,
             const Addresses* grads) const;

  std::vector<StageSpec> specs_;
  std::vector<ChainStage> stages_;
  std::vector<int64_t> parameter_sizes_;
  Chain chain_{};
  int64_t groups_, saved_floats_;
};

}  // namespace wptfast::cpu
