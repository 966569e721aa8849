// Plans a transform for the caches and shares its blocks among the threads.
#include "wpt.h"

#include <bit>

#ifdef __linux__
#include <sys/mman.h>
#endif

#include "wpt_task.h"

namespace wptfast::cpu {
namespace {

constexpr int64_t kBlockBytes = 8 << 10;      // two levels of a block stay in L1
constexpr int64_t kTileBytes = 16 << 10;      // the same, nearly, with less halo
constexpr int64_t kMaxTileBytes = 256 << 10;  // two levels stay in L2
constexpr int64_t kParallelWork = 1 << 18;    // multiply-adds that take longer than waking the pool
constexpr int64_t kMaxPartialSums = 256;

std::vector<Pass> plan(const Transform& transform) {
  const int64_t sum_bytes = element_size(sum_dtype(transform.dtype)), min_columns = 32;
  const int64_t good_tile = std::max<int64_t>(32 * halo_columns(transform.taps), 2 * min_columns)
                            << std::min(transform.levels, 20);
  const int64_t max_tile = std::clamp(2 * good_tile, 2 * kTileBytes / sum_bytes, kMaxTileBytes / sum_bytes);
  return plan_passes(transform, {max_tile, kTileBytes / sum_bytes, max_tile, min_columns});
}

// Faulting in a fresh output 4 KiB at a time takes several times longer than the transform. NumPy gives the same hint.
void prefer_huge_pages([[maybe_unused]] void* output, [[maybe_unused]] size_t bytes) {
#ifdef __linux__
  constexpr uintptr_t huge_page = 2 << 20;
  if (!output || bytes < 2 * huge_page) return;
  const uintptr_t address = reinterpret_cast<uintptr_t>(output), begin = round_up(address, huge_page);
  madvise(reinterpret_cast<void*>(begin), (address + bytes - begin) / huge_page * huge_page, MADV_HUGEPAGE);
#endif
}

// Runs of blocks. They depend on the shape alone, so sums taken run by run do not depend on the number of threads.
struct Runs {
  const Pass& pass;
  int64_t rows_per_block = 1, samples, blocks, count;

  explicit Runs(const Pass& pass) : pass(pass) {
    const Transform& t = pass.transform;
    const int64_t row_size = node_length(t.length, t.levels) << t.levels;
    // A power of two, so that the nodes of short rows fill whole vectors.
    const uint64_t fit = kBlockBytes / element_size(sum_dtype(t.dtype)) / row_size;
    if (pass.tiles == 1 && fit > 1) rows_per_block = std::bit_floor(fit);
    blocks = ceil_div(t.rows, rows_per_block) * pass.tiles;
    samples = t.rows * row_size;
    count = samples < kParallelWork / (t.levels * (t.taps + 4)) ? 1 : std::min(blocks, kMaxPartialSums);
  }

  BlockRange range(int64_t begin, int64_t end) const {
    return {pass, rows_per_block, begin * blocks / count, end * blocks / count};
  }
};

void forward_pass(const Pass& pass, const void* signal, void* coeffs) {
  const Runs runs(pass);
  const auto kernel = WPTFAST_KERNEL(forward_blocks);
  prefer_huge_pages(coeffs, runs.samples * element_size(pass.coeffs_dtype));
  parallel_for(runs.count, [&](int64_t begin, int64_t end) { kernel(runs.range(begin, end), signal, coeffs); });
}

template <class T>
void store_filter_gradient(const Transform& transform, const std::vector<double>& partial_sums, T* grad_filters) {
  const int taps = transform.taps;
  std::vector<double> totals(transform.shared_filter ? taps : 2 * taps);
  for (size_t run = 0; run < partial_sums.size(); run += 2 * taps) {
    for (int branch = 0; branch < 2; ++branch) {
      for (int i = 0; i < taps; ++i) {
        const TapSource source = tap_source(branch, i, taps, transform.shared_filter);
        totals[source.index] += source.sign * partial_sums[run + branch * taps + i];
      }
    }
  }
  for (double total : totals) *grad_filters++ = static_cast<T>(total);
}

}  // namespace

void forward(const ForwardJob& job, const Allocate& allocate) {
  chain_forward(job, plan(job.transform), allocate, forward_pass);
}

void backward(const BackwardJob& job, const Allocate& allocate) {
  std::vector<double> partial_sums;
  const size_t sums_per_run = 2 * job.transform.taps;
  const auto backward_pass = [&](const Pass& pass, const void* signal, const void* grad_coeffs, void* grad_signal) {
    const Runs runs(pass);
    const auto kernel = WPTFAST_KERNEL(backward_blocks);
    prefer_huge_pages(grad_signal, pass.transform.rows * pass.transform.length * element_size(pass.signal_dtype));
    const size_t first_sum = partial_sums.size();
    if (signal) partial_sums.resize(first_sum + runs.count * sums_per_run);
    parallel_for(runs.count, [&](int64_t begin, int64_t end) {
      if (!signal) return kernel(runs.range(begin, end), nullptr, grad_coeffs, grad_signal, nullptr);
      for (int64_t run = begin; run < end; ++run) {
        double* sums = &partial_sums[first_sum + run * sums_per_run];
        kernel(runs.range(run, run + 1), signal, grad_coeffs, grad_signal, sums);
      }
    });
  };
  chain_backward(job, plan(job.transform), allocate, forward_pass, backward_pass);
  if (!job.grad_filters) return;
  if (job.transform.dtype == Dtype::kFloat64) {
    store_filter_gradient(job.transform, partial_sums, static_cast<double*>(job.grad_filters));
  } else {
    store_filter_gradient(job.transform, partial_sums, static_cast<float*>(job.grad_filters));
  }
}

}  // namespace wptfast::cpu
