// Takes short nodes through their remaining levels, a vector of them at a time.
#pragma once

#include "../job.h"
#include "scratch.h"
#include "wpt_across_nodes.h"

namespace wptfast::cpu::WPTFAST_ISA {

template <class T>
class Subtrees {
 public:
  // Roots have `length` samples. With `keep_levels`, there is room for the filter gradient.
  void reserve(Scratch& scratch, const Transform& transform, int64_t length, int levels, bool keep_levels) {
    transform_ = &transform, length_ = length, levels_ = levels;
    // Odd nodes grow by a sample, so no level is larger than the leaves.
    const int64_t size = round_up<int64_t>(node_length(length, levels) << levels, kLanes<T>);
    spare_[0] = scratch.take<Vec<T>>(size), spare_[1] = scratch.take<Vec<T>>(size);
    for (int level = 0; level < levels; ++level) {
      kept_[level] = keep_levels ? scratch.take<Vec<T>>(size) : spare_[level % 2];
      samples_[level] = scratch.take<int32_t>(even_length(level) + transform.taps);
      outputs_[level] = scratch.take<int32_t>(even_length(level) / 2 + transform.taps);
    }
  }

  void fill_tables() const {
    const int taps = transform_->taps;
    for (int level = 0; level < levels_; ++level) {
      const int64_t period = even_length(level);
      across_nodes::fill_periodic_table(samples_[level], period + taps, reach(taps), period);
      across_nodes::fill_periodic_table(outputs_[level], period / 2 + taps, taps / 4, period / 2);
    }
  }

  // A node of `leaves` is all the leaves of one root, end to end.
  void forward(const Nodes<T>& roots, const Nodes<T>& leaves, const Filters<T>& filters) const {
    for (int64_t first = 0; first < roots.count; first += kLanes<T>) {
      descend(roots, first, levels_ - 1, filters);
      const Lanes last = nodes(spare_[levels_ % 2], levels_);
      split(roots, first, levels_ - 1, last, filters);
      across_nodes::from_lanes(leaves, first, last.data);
    }
  }

  // Adds to the filter gradient if there are `roots.data`, and writes `grad_roots` if it has any.
  void backward(const Nodes<T>& roots, const Nodes<T>& grad_leaves, const Nodes<T>& grad_roots,
                const Filters<T>& filters) const {
    for (int64_t first = 0; first < roots.count; first += kLanes<T>) {
      if (roots.data) descend(roots, first, levels_ - 1, filters);
      across_nodes::to_lanes(grad_leaves, first, spare_[levels_ % 2]);
      for (int level = levels_ - 1; level >= 0; --level) {
        const Lanes children = nodes(spare_[(level + 1) % 2], level + 1), parents = nodes(spare_[level % 2], level);
        if (level == 0) across_nodes::order_roots_children(roots, first, children);
        if (roots.data) across_nodes::correlate(nodes(kept_[level], level), children, samples_[level], filters);
        if (level == 0 && !grad_roots.data) break;
        across_nodes::merge(parents, children, outputs_[level], filters);
        if (transform_->repeat_last) fold_repeated_samples(parents);
      }
      if (grad_roots.data) across_nodes::from_lanes(grad_roots, first, spare_[0]);
    }
  }

 private:
  using Lanes = Nodes<Vec<T>>;

  int64_t even_length(int level) const { return 2 * node_length(length_, level + 1); }

  Lanes nodes(Vec<T>* data, int level) const {
    const int64_t length = node_length(length_, level);
    return {data, int64_t{1} << level,   length, level == levels_ ? length : even_length(level),
            0,    transform_->freq_order};
  }

  void split(const Nodes<T>& roots, int64_t first, int level, const Lanes& children, const Filters<T>& filters) const {
    across_nodes::split(nodes(kept_[level], level), children, samples_[level], filters);
    if (level == 0) across_nodes::order_roots_children(roots, first, children);
  }

  // Fills the kept levels down to `last`, ready to be split.
  void descend(const Nodes<T>& roots, int64_t first, int last, const Filters<T>& filters) const {
    across_nodes::to_lanes(roots, first, kept_[0]);
    for (int level = 0; level <= last; ++level) {
      if (level > 0) split(roots, first, level - 1, nodes(kept_[level], level), filters);
      across_nodes::extend_parents(nodes(kept_[level], level), transform_->repeat_last);
    }
  }

  const Transform* transform_;
  int64_t length_;
  int levels_;
  Vec<T>*spare_[2], *kept_[kMaxPassLevels];
  int32_t *samples_[kMaxPassLevels], *outputs_[kMaxPassLevels];
};

}  // namespace wptfast::cpu::WPTFAST_ISA
