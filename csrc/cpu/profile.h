// The band profile of float32 signals. wptfast/ops/profile.py defines it, and has the same steps in plain torch.
#pragma once

#include "dispatch.h"

namespace wptfast::cpu {

constexpr int kMostCoarseBands = 16;
constexpr int kRhythmLevels = 4, kRhythmBands = 1 << kRhythmLevels;

struct LowPass {
  const float* filters;  // as in `Transform`
  int taps;
  bool shared;
};

struct ProfileJob {
  int64_t rows, length;
  int coarse_levels, fine_levels;  // at least 4 together
  int kept;                        // coarse bands, from the lowest
  bool jointly;                    // as in `Layout`
  LowPass coarse, fine;
  float clip, floor, least_level, rhythm_floor, tiny;
  int64_t envelope_stride;  // from 1 to the length of a coarse band
  const float* signal;
  float* profile;  // (rows, spectrum_size() + kept + kRhythmBands)

  int64_t spectrum_size() const { return int64_t{kept} << fine_levels; }
};

void band_profile(const ProfileJob& job);

// The steps between the transforms, each on one row.
WPTFAST_DECLARE_KERNEL(void standardise(const ProfileJob& job, const float* signal, float* standard))
// Also gives each coarse band's impulsiveness or, unless `job.jointly`, its mean magnitude, from which `summarise`
// makes that. `envelope` has room for `columns` values.
WPTFAST_DECLARE_KERNEL(void common_envelope(const ProfileJob& job, const float* coarse, int64_t columns,
                                            float* impulsiveness, float* envelope))
WPTFAST_DECLARE_KERNEL(void summarise(const ProfileJob& job, const float* fine, int64_t fine_columns,
                                      const float* rhythm, int64_t rhythm_columns, float* profile))

}  // namespace wptfast::cpu
