// Takes a few rows at a time through every step of the band profile while they are in cache.
#include "profile.h"

#include <algorithm>
#include <cstring>
#include <memory>

#include "../tiling.h"
#include "wpt.h"

namespace wptfast::cpu {
namespace {

constexpr int64_t kBlockSamples = 16 << 10;

// Hands out memory that starts on a cache line and lives as long as this does.
class Arena {
 public:
  void* operator()(size_t bytes) {
    size_t room = bytes + 64;
    void* start = held_.emplace_back(new std::byte[room]).get();
    return std::align(64, bytes, start, room);
  }

 private:
  std::vector<std::unique_ptr<std::byte[]>> held_;
};

void transform(const LowPass& filter, int levels, int64_t rows, int64_t length, const float* signal, float* coeffs) {
  if (levels == 0) return void(std::copy_n(signal, rows * length, coeffs));
  Arena arena;
  const Transform sizes{Dtype::kFloat32,     rows,        length,        levels,
                        filter.filters,      filter.taps, filter.shared, Tree::kFrequency,
                        Mode::kPeriodization};
  forward({sizes, signal, coeffs}, std::ref(arena));
}

void profile_rows(const ProfileJob& job, int64_t begin, int64_t end, int64_t block) {
  const int64_t coarse_bands = 1 << job.coarse_levels, spectrum = job.spectrum_size();
  const int64_t columns = node_length(job.length, job.coarse_levels), points = columns / job.envelope_stride;
  const int64_t fine_columns = node_length(columns, job.fine_levels);
  const int64_t rhythm_columns = node_length(points, kRhythmLevels), size = spectrum + job.kept + kRhythmBands;
  Arena arena;
  const auto per_block = [&](int64_t floats) { return static_cast<float*>(arena(block * floats * sizeof(float))); };
  // The fine bands take the place of the standardised signal.
  const auto fine = per_block(std::max(job.length, spectrum * fine_columns));
  const auto coarse = per_block(coarse_bands * columns);
  const auto envelope = per_block(columns), rhythm = per_block(kRhythmBands * rhythm_columns);

  for (int64_t first = begin; first < end; first += block) {
    const int64_t rows = std::min(block, end - first);
    float* profile = job.profile + first * size;
    for (int64_t row = 0; row < rows; ++row) {
      WPTFAST_KERNEL(standardise)(job, job.signal + (first + row) * job.length, &fine[row * job.length]);
    }
    transform(job.coarse, job.coarse_levels, rows, job.length, fine, coarse);
    for (int64_t row = 0; row < rows; ++row) {
      float* kept = &coarse[row * job.kept * columns];
      std::memmove(kept, &coarse[row * coarse_bands * columns], job.kept * columns * sizeof(float));
      WPTFAST_KERNEL(common_envelope)(job, kept, columns, profile + row * size + spectrum, &envelope[row * points]);
    }
    transform(job.fine, job.fine_levels, rows * job.kept, columns, coarse, fine);
    transform(job.fine, kRhythmLevels, rows, points, envelope, rhythm);
    for (int64_t row = 0; row < rows; ++row) {
      const auto kernel = WPTFAST_KERNEL(summarise);
      kernel(job, &fine[row * spectrum * fine_columns], fine_columns, &rhythm[row * kRhythmBands * rhythm_columns],
             rhythm_columns, profile + row * size);
    }
  }
}

}  // namespace

void band_profile(const ProfileJob& job) {
  const int64_t block = std::clamp<int64_t>(kBlockSamples / job.length, 1, job.rows);
  parallel_for(ceil_div(job.rows, block), [&](int64_t begin, int64_t end) {
    profile_rows(job, begin * block, std::min(end * block, job.rows), block);
  });
}

}  // namespace wptfast::cpu
