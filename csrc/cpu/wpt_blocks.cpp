// Takes each block through all the levels of a pass while it is in cache. Compiled once per instruction set.
//
// Levels run along time. If the leaves would not fill a vector, the last levels run across nodes instead. The last step
// writes straight to the tensor where it can; everything else goes through scratch, which has room for overruns.
#include "convert.h"
#include "wpt_along_time.h"
#include "wpt_subtrees.h"
#include "wpt_task.h"

namespace wptfast::cpu::WPTFAST_ISA {
namespace {

template <class T>
class Blocks {
 public:
  // The filter gradient needs every level of a block kept.
  Blocks(const BlockRange& range, bool keep_levels)
      : range_(range),
        pass_(range.pass),
        transform_(pass_.transform),
        levels_(transform_.levels),
        columns_(node_length(transform_.length, levels_)),
        time_levels_(count_time_levels()),
        keep_levels_(keep_levels),
        scratch_([&](Scratch& scratch) { reserve(scratch); }) {
    load_filters();
    if (has_subtrees()) subtrees_.fill_tables();
  }

  void forward(const Storage<T>& signal, const Storage<T>& coeffs) {
    for (int64_t block = range_.begin; block < range_.end; ++block) {
      select(block);
      const bool direct = coeffs.holds_sums() && leaf_run() >= kLanes<T>;
      const Nodes<T> stored = stored_leaves(direct ? coeffs.at(first_leaf()) : nullptr);
      const Nodes<T> leaves = direct ? stored : staged_leaves(spare_[(time_levels_ + has_subtrees()) % 2]);
      if (has_subtrees()) {
        subtrees_.forward(descend(signal, time_levels_), leaves, filters_);
      } else if (levels_ == 1) {
        split_rows(signal, leaves, tile_.owned_begin);
      } else {
        along_time::split(descend(signal, deepest_parents()), leaves, tile_.owned_begin, filters_);
      }
      if (!direct) write_nodes(leaves, coeffs, first_leaf(), stored.pitch);
    }
  }

  void backward(const Storage<T>& signal, const Storage<T>& grad_coeffs, const Storage<T>& grad_signal,
                double* tap_sums) {
    for (int64_t block = range_.begin; block < range_.end; ++block) {
      select(block);
      const Nodes<T> roots = signal.data ? descend(signal, deepest_parents()) : nodes(nullptr, time_levels_);
      const Nodes<T> grad_rows = owned_samples(grad_signal);
      if (has_subtrees()) {
        const Nodes<T> grad_roots = time_levels_ > 0 ? nodes(spare_[time_levels_ % 2], time_levels_) : grad_rows;
        subtrees_.backward(roots, read_subtree_leaves(grad_coeffs), grad_roots, filters_);
      } else {
        read_tile(grad_coeffs, nodes(spare_[levels_ % 2], levels_), columns_, 0);
      }
      for (int level = time_levels_ - 1; level >= 0; --level) ascend(level, grad_rows);
      if (grad_rows.data == spare_[0]) write_nodes(grad_rows, grad_signal, first_sample(), transform_.length);
      // Often enough that single-precision sums stay short.
      const bool flush = (block - range_.begin) % 16 == 15 || block + 1 == range_.end;
      if (signal.data && flush) flush_sums(tap_sums);
    }
  }

 private:
  int count_time_levels() const {
    if (pass_.tiles > 1 || columns_ >= kLanes<T>) return levels_;
    int level = 0;
    while (node_length(transform_.length, level) > 4 * kLanes<T>) ++level;
    return level;
  }

  bool has_subtrees() const { return time_levels_ < levels_; }

  // Room for the margins, and for the two vectors that the shortest step writes. Scratch is sized for the longest nodes
  // that a block can have, so this must not fall as the length grows.
  int64_t pitch(int64_t length) const {
    const int64_t extended = length + length % 2 + 2 * along_time::margin<T>(reach(transform_.taps));
    return extended < 2 * kLanes<T> ? 2 * kLanes<T> : round_up<int64_t>(extended, kLanes<T>);
  }

  void reserve(Scratch& scratch) {
    const int taps = transform_.taps;
    filters_ = {taps / 2, scratch.take<T>(2 * taps), scratch.take<Vec<T>>(taps), scratch.take<Vec<T>>(2 * taps)};
    const int64_t columns = pass_.tiles > 1 ? pass_.tile_columns + 2 * halo_columns(taps) : columns_;
    const int64_t rows = range_.rows_per_block, before = round_up(taps, kLanes<T>), after = taps + 2 * kLanes<T>;
    const auto take_level = [&](int level) {
      T* data = scratch.take<T>(before + (rows << level) * pitch(columns << (levels_ - level)) + after);
      return data ? data + before : data;
    };
    spare_[0] = take_level(time_levels_), spare_[1] = take_level(time_levels_);
    for (int level = 0; level <= deepest_parents(); ++level) {
      kept_[level] = keep_levels_ ? take_level(level) : spare_[level % 2];
    }
    if (!has_subtrees()) return;
    const int64_t root_length = node_length(transform_.length, time_levels_);
    subtrees_.reserve(scratch, transform_, root_length, levels_ - time_levels_, keep_levels_);
  }

  void load_filters() {
    const int taps = transform_.taps;
    for (int i = 0; i < 2 * taps; ++i) {
      const TapSource source = tap_source(i >= taps, i < taps ? i : i - taps, taps, transform_.shared_filter);
      filters_.taps[i] = source.sign * static_cast<const T*>(transform_.filters)[source.index];
      filters_.sums[i] = Vec<T>{};
    }
    for (int j = 0; j < taps; ++j) {
      filters_.pairs[j] = shuffle<pick::zip<0>>(broadcast(filters_.taps[2 * j]), broadcast(filters_.taps[2 * j + 1]));
    }
  }

  void flush_sums(double* tap_sums) {
    for (int i = 0; i < 2 * transform_.taps; ++i) {
      tap_sums[i] += sum_lanes(filters_.sums[i]);
      filters_.sums[i] = Vec<T>{};
    }
  }

  void select(int64_t block) {
    const bool tiled = pass_.tiles > 1;
    first_row_ = tiled ? block / pass_.tiles : block * range_.rows_per_block;
    rows_ = transform_.rows - first_row_ < range_.rows_per_block ? transform_.rows - first_row_ : range_.rows_per_block;
    tile_ = make_tile(transform_.length, levels_, transform_.taps, pass_.tile_columns, tiled ? block % pass_.tiles : 0);
  }

  // The block's nodes at a level, in scratch. Rows that go straight to the lanes need no margins.
  Nodes<T> nodes(T* data, int level) const {
    const int64_t length = node_length(tile_.length, level);
    const bool ordered = transform_.freq_order && (level > 0 || pass_.rows_are_nodes);
    return {data, rows_ << level, length, time_levels_ > 0 ? pitch(length) : length, first_row_ << level, ordered};
  }

  // The last step treats a leaf as one run of memory or, with subtrees, all the leaves under one root.
  int64_t leaf_run() const { return (tile_.owned_end - tile_.owned_begin) << (levels_ - time_levels_); }
  int64_t first_leaf() const { return (first_row_ << levels_) * columns_ + tile_.in_row(tile_.owned_begin, 0); }
  int64_t first_sample() const {
    return first_row_ * transform_.length + tile_.in_row(tile_.owned_begin << levels_, levels_);
  }

  Nodes<T> stored_leaves(T* data) const {
    return {data, rows_ << time_levels_, leaf_run(), columns_ << (levels_ - time_levels_), 0, false};
  }

  Nodes<T> staged_leaves(T* data) const {
    Nodes<T> leaves = stored_leaves(data);
    leaves.pitch = has_subtrees() || leaves.length >= kLanes<T> ? leaves.length : kLanes<T>;
    return leaves;
  }

  Nodes<T> read_subtree_leaves(const Storage<T>& coeffs) const {
    if (coeffs.holds_sums() && leaf_run() >= kLanes<T>) return stored_leaves(coeffs.at(first_leaf()));
    const Nodes<T> leaves = staged_leaves(spare_[(time_levels_ + 1) % 2]);
    coeffs.read(first_leaf(), leaves.data, leaves.count * leaves.length);
    return leaves;
  }

  static void write_nodes(const Nodes<T>& from, const Storage<T>& to, int64_t offset, int64_t pitch) {
    if (from.pitch == from.length && pitch == from.length) return to.write(offset, from.data, from.count * pitch);
    for (int64_t i = 0; i < from.count; ++i) to.write(offset + i * pitch, from[i], from.length);
  }

  // Where the gradient of the samples that the block owns goes: the tensor, or the first spare level.
  Nodes<T> owned_samples(const Storage<T>& grad_signal) const {
    Nodes<T> rows = nodes(grad_signal.data ? spare_[0] : nullptr, 0);
    const int64_t end = tile_.owned_end << levels_;
    rows.length = (end < tile_.length ? end : tile_.length) - (tile_.owned_begin << levels_);
    const bool fits =
        time_levels_ == 0 ? rows.length >= kLanes<T> : rows.length % 2 == 0 && rows.length >= 2 * kLanes<T>;
    if (rows.data && fits && grad_signal.holds_sums()) {
      rows.data = grad_signal.at(first_sample()), rows.pitch = transform_.length;
    }
    return rows;
  }

  // Copies the block's part of the rows, or of the leaves, which are `stored_length` long in the tensor.
  void read_tile(const Storage<T>& from, const Nodes<T>& to, int64_t stored_length, int levels_below) const {
    if (time_levels_ == 0) return from.read(first_sample(), to.data, to.count * to.length);
    const int64_t head = tile_.head << levels_below, rest = tile_.in_row(head, levels_below);
    for (int64_t i = 0; i < to.count; ++i) {
      const int64_t start = (to.first_position + i) * stored_length;
      if (head > 0) from.read(start, to[i], head);
      from.read(start + rest, to[i] + head, to.length - head);
    }
  }

  int deepest_parents() const { return has_subtrees() ? time_levels_ : levels_ - 1; }

  Nodes<T> stored_rows(const Storage<T>& signal) const {
    Nodes<T> rows = nodes(signal.at(first_row_ * transform_.length + tile_.in_row(0, levels_)), 0);
    rows.pitch = transform_.length;
    return rows;
  }

  void extend(const Nodes<T>& parents) const {
    along_time::extend_parents(parents, filters_.half_taps, transform_.repeat_last);
  }

  // The first level. Long rows are read where they lie, and only their ends, which wrap, are copied.
  void split_rows(const Storage<T>& signal, const Nodes<T>& children, int64_t first) const {
    const Nodes<T> rows = nodes(kept_[0], 0);
    const int64_t edge = round_up<int64_t>(reach(transform_.taps) + rows.length % 2, kLanes<T>);
    if (keep_levels_ || !signal.holds_sums() || tile_.head > 0 || children.length < 12 * edge + kLanes<T>) {
      read_tile(signal, rows, transform_.length, levels_);
      extend(rows);
      return along_time::split(rows, children, first, filters_);
    }
    const Nodes<T> stored = stored_rows(signal);
    const int64_t far_edge = children.length - edge, copied = 2 * edge + 2 * transform_.taps;
    for (int64_t i = 0; i < rows.count && edge > 0; ++i) {
      copy(stored[i], rows[i], copied);
      copy(stored[i] + rows.length - copied, rows[i] + rows.length - copied, copied);
    }
    if (edge > 0) extend(rows);
    along_time::split(stored, children.slice(edge, far_edge - edge), first + edge, filters_);
    if (edge == 0) return;
    along_time::split(rows, children.slice(0, edge), first, filters_);
    along_time::split(rows, children.slice(far_edge, edge), first + far_edge, filters_);
  }

  // Fills the kept levels down to `last`, and returns that one.
  Nodes<T> descend(const Storage<T>& signal, int last) const {
    if (time_levels_ == 0 && signal.holds_sums() && tile_.length >= kLanes<T>) return stored_rows(signal);
    if (last == 0) read_tile(signal, nodes(kept_[0], 0), transform_.length, levels_);
    for (int level = 0; level <= last; ++level) {
      const Nodes<T> made = nodes(kept_[level], level);
      if (level == 1) split_rows(signal, made, 0);
      if (level > 1) along_time::split(nodes(kept_[level - 1], level - 1), made, 0, filters_);
      if (level < time_levels_ && (level > 0 || last == 0)) extend(made);
    }
    return nodes(kept_[last], last);
  }

  // Takes the gradient from the level below to this one.
  void ascend(int level, const Nodes<T>& grad_rows) const {
    const Nodes<T> children = nodes(spare_[(level + 1) % 2], level + 1);
    const int64_t begin = tile_.owned_begin << (levels_ - level - 1), end = tile_.owned_end << (levels_ - level - 1);
    if (keep_levels_) {
      along_time::correlate(nodes(kept_[level], level), children, begin, end < children.length ? end : children.length,
                            filters_);
    }
    const Nodes<T> parents = level > 0 ? nodes(spare_[level % 2], level) : grad_rows;
    if (!parents.data) return;
    along_time::extend_children(children, filters_.half_taps);
    along_time::merge(parents, children, level > 0 ? 0 : begin, filters_);
    if (transform_.repeat_last) fold_repeated_samples(parents);
  }

  const BlockRange& range_;
  const Pass& pass_;
  const Transform& transform_;
  const int levels_;
  const int64_t columns_;
  const int time_levels_;
  const bool keep_levels_;

  Filters<T> filters_;
  T *spare_[2], *kept_[kMaxPassLevels];
  Subtrees<T> subtrees_;
  Scratch scratch_;

  // The selected block.
  int64_t first_row_, rows_;
  Tile tile_;
};

template <class Body>
void with_sum_type(const BlockRange& blocks, Body body) {
  blocks.pass.transform.dtype == Dtype::kFloat64 ? body(0.0) : body(0.0f);
}

}  // namespace

void forward_blocks(const BlockRange& blocks, const void* signal, void* coeffs) {
  with_sum_type(blocks, [&]<class T>(T) {
    Blocks<T>(blocks, false).forward({signal, blocks.pass.signal_dtype}, {coeffs, blocks.pass.coeffs_dtype});
  });
}

void backward_blocks(const BlockRange& blocks, const void* signal, const void* grad_coeffs, void* grad_signal,
                     double* tap_sums) {
  const Pass& pass = blocks.pass;
  with_sum_type(blocks, [&]<class T>(T) {
    Blocks<T>(blocks, signal != nullptr)
        .backward({signal, pass.signal_dtype}, {grad_coeffs, pass.coeffs_dtype}, {grad_signal, pass.signal_dtype},
                  tap_sums);
  });
}

}  // namespace wptfast::cpu::WPTFAST_ISA
