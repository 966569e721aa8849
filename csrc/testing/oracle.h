// The transform and its gradients straight from the definition, in double, with none of the kernels' index rules.
#pragma once

#include <cmath>
#include <vector>

#include "job.h"

namespace wptfast::test {

using Values = std::vector<double>;

class Oracle {
 public:
  Values coeffs;
  Values grad_signal;
  Values grad_filters;

  Oracle(const Transform& transform, const Values& filters, const Values& signal, const Values& grad_coeffs)
      : coeffs(grad_coeffs.size()), transform_(transform), pair_(filters), grad_coeffs_(grad_coeffs) {
    const int taps = transform.taps;
    const auto mirror_sign = [](int j) { return j % 2 ? 1 : -1; };
    for (int j = 0; transform.shared_filter && j < taps; ++j) pair_.push_back(mirror_sign(j) * filters[taps - 1 - j]);
    grad_pair_.resize(pair_.size());
    for (int64_t row = 0; row < transform.rows; ++row) {
      const auto first = signal.begin() + row * transform.length;
      const Values gradient = visit(Values(first, first + transform.length), 0, row, 0);
      grad_signal.insert(grad_signal.end(), gradient.begin(), gradient.end());
    }
    for (int j = 0; transform.shared_filter && j < taps; ++j) {
      grad_pair_[taps - 1 - j] += mirror_sign(j) * grad_pair_[taps + j];
    }
    grad_filters.assign(grad_pair_.begin(), grad_pair_.begin() + filters.size());
  }

  // The size that a filter gradient has if its terms do not happen to cancel.
  double filter_gradient_scale() const { return std::sqrt(squared_terms_ / transform_.taps); }

 private:
  // Transforms a node, numbered in natural order, and returns its gradient.
  Values visit(Values node, int level, int64_t row, int64_t number) {
    if (level == transform_.levels) return visit_leaf(node, row, number);
    const bool odd = node.size() % 2;
    if (odd) node.push_back(transform_.repeat_last ? node.back() : 0);
    const int64_t n = node.size(), taps = transform_.taps;
    const auto for_terms = [&](int branch, auto term) {
      for (int64_t k = 0; k < n / 2; ++k) {
        for (int64_t j = 0; j < taps; ++j) term(k, branch * taps + j, (2 * k + taps / 2 - j + n * taps) % n);
      }
    };
    Values gradient(n);
    for (int branch = 0; branch < 2; ++branch) {
      Values child(n / 2);
      for_terms(branch, [&](int64_t k, int64_t tap, int64_t m) { child[k] += pair_[tap] * node[m]; });
      const Values grad_child = visit(child, level + 1, row, 2 * number + branch);
      for_terms(branch, [&](int64_t k, int64_t tap, int64_t m) {
        const double term = grad_child[k] * node[m];
        gradient[m] += grad_child[k] * pair_[tap];
        grad_pair_[tap] += term;
        squared_terms_ += term * term;
      });
    }
    if (odd && transform_.repeat_last) gradient[n - 2] += gradient[n - 1];
    gradient.resize(n - odd);
    return gradient;
  }

  Values visit_leaf(const Values& leaf, int64_t row, int64_t number) {
    // Band i is natural node i ^ (i >> 1); this undoes that.
    int64_t band = number;
    while (transform_.freq_order && (number >>= 1)) band ^= number;
    const int64_t first = ((row << transform_.levels) + band) * leaf.size();
    std::copy(leaf.begin(), leaf.end(), coeffs.begin() + first);
    return Values(grad_coeffs_.begin() + first, grad_coeffs_.begin() + first + leaf.size());
  }

  Transform transform_;
  Values pair_;
  std::vector<long double> grad_pair_;  // one long sum in double would be less exact than the kernels' are
  const Values& grad_coeffs_;
  double squared_terms_ = 0;
};

}  // namespace wptfast::test
