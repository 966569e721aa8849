// The band profile's sums and logarithms. Compiled once per instruction set.
#include <numbers>

#include "profile.h"
#include "simd.h"

namespace wptfast::cpu::WPTFAST_ISA {
namespace {

// Calls body(index, lanes) over [0, count) in whole vectors, then in fours, then in single values.
template <class Body>
WPTFAST_INLINE void in_vectors(int64_t count, Body body) {
  const int64_t vectors_end = count & -kLanes<float>, fours_end = count & -4;
  for (int64_t i = 0; i < vectors_end; i += kLanes<float>) body(i, std::integral_constant<int, kLanes<float>>{});
  for (int64_t i = vectors_end; i < fours_end; i += 4) body(i, std::integral_constant<int, 4>{});
  for (int64_t i = fours_end; i < count; ++i) body(i, std::integral_constant<int, 1>{});
}

// to[i] = f(from[i]). `f` takes vectors of any width.
template <class F>
WPTFAST_INLINE void map(const float* from, float* to, int64_t count, F f) {
  in_vectors(count, [&](int64_t i, auto lanes)
                        WPTFAST_INLINE_LAMBDA { store<float, lanes>(to + i, f(load<float, lanes>(from + i))); });
}

// The mean of term(index, lanes) over [0, count).
template <class Term>
WPTFAST_INLINE float mean_of(int64_t count, Term term) {
  Vec<float> wide{};
  Vec<float, 4> narrow{};
  // Four terms at a time, so that a long sum does not wait for each addition in turn.
  const int64_t unrolled = count & -(4 * kLanes<float>);
  for (int64_t i = 0; i < unrolled; i += 4 * kLanes<float>) {
    const auto at = [&](int k) WPTFAST_INLINE_LAMBDA {
      return term(i + k * kLanes<float>, std::integral_constant<int, kLanes<float>>{});
    };
    wide += (at(0) + at(1)) + (at(2) + at(3));
  }
  in_vectors(count - unrolled, [&](int64_t i, auto lanes) WPTFAST_INLINE_LAMBDA {
    if constexpr (lanes == 1) {
      narrow[0] += term(unrolled + i, lanes)[0];
    } else if constexpr (lanes == 4) {
      narrow += term(unrolled + i, lanes);
    } else {
      wide += term(unrolled + i, lanes);
    }
  });
  return ((count % kLanes<float> || kLanes<float> == 4 ? sum_lanes(narrow) : 0) +
          (count >= kLanes<float> ? sum_lanes(wide) : 0)) *
         (1.0f / count);
}

template <class F>
WPTFAST_INLINE float mean(const float* values, int64_t count, F f) {
  return mean_of(count, [&](int64_t i, auto lanes) WPTFAST_INLINE_LAMBDA { return f(load<float, lanes>(values + i)); });
}

constexpr auto same = [](auto x) WPTFAST_INLINE_LAMBDA { return x; };
constexpr auto square = [](auto x) WPTFAST_INLINE_LAMBDA { return x * x; };
constexpr auto magnitude = [](auto x) WPTFAST_INLINE_LAMBDA { return (decltype(x))((decltype(x < x))x & INT32_MAX); };

// Of positive normal numbers, to within a few units in the last place; NaN stays NaN. The C library's is not
// vectorised.
template <class V>
WPTFAST_INLINE V logarithm(V x) {
  using Bits = decltype(x < x);
  constexpr int32_t kRootHalf = 0x3f3504f3, kMantissaBits = 23;
  // x = 2^exponent · m with m between √½ and √2, and log m = 2 artanh t.
  const Bits exponent = (((Bits)x & INT32_MAX) - kRootHalf) >> kMantissaBits;
  const V m = (V)(((Bits)x & INT32_MAX) - exponent * (1 << kMantissaBits)), t = (m - 1) / (m + 1), u = t * t;
  const V series = 2 * t * (1 + u * (1.0f / 3 + u * (1.0f / 5 + u * (1.0f / 7))));
  return __builtin_convertvector(exponent, V) * std::numbers::ln2_v<float> + series + (x - x);
}

// Lane i is the sum over the i-th run of `Run` values.
template <int Run>
WPTFAST_INLINE Vec<float> sums_of_squares(const float* values) {
  if constexpr (Run == 1) {
    return square(load(values));
  } else {
    const Vec<float> a = sums_of_squares<Run / 2>(values),
                     b = sums_of_squares<Run / 2>(values + Run / 2 * kLanes<float>);
    return shuffle<pick::evens>(a, b) + shuffle<pick::odds>(a, b);
  }
}

// Short rows are summed many at a time if their length is a power of two.
template <int Columns = 1>
void mean_squares(const float* values, int64_t rows, int64_t columns, float* powers) {
  if constexpr (Columns > 16) {
    for (int64_t row = 0; row < rows; ++row) powers[row] = mean(values + row * columns, columns, square);
  } else if (columns != Columns) {
    mean_squares<2 * Columns>(values, rows, columns, powers);
  } else {
    const int64_t whole = rows & -kLanes<float>;
    for (int64_t row = 0; row < whole; row += kLanes<float>) {
      store(powers + row, sums_of_squares<Columns>(values + row * Columns) * (1.0f / Columns));
    }
    mean_squares<32>(values + whole * Columns, rows - whole, Columns, powers + whole);
  }
}

void reverse(float* values, int64_t count) {
  float *low = values, *high = values + count;
  for (; high - low >= 8; low += 4, high -= 4) {
    const Vec<float, 4> a = load<float, 4>(low), b = load<float, 4>(high - 4);
    store<float, 4>(low, Vec<float, 4>{b[3], b[2], b[1], b[0]});
    store<float, 4>(high - 4, Vec<float, 4>{a[3], a[2], a[1], a[0]});
  }
  for (; high - low >= 2; ++low, --high) {
    const float first = *low;
    *low = high[-1], high[-1] = first;
  }
}

}  // namespace

void standardise(const ProfileJob& job, const float* signal, float* standard) {
  // Measured from the first sample, so that a large offset does not swamp the sums.
  const float origin = signal[0], clip = job.clip;
  const float centre = mean(signal, job.length, [&](auto x) { return x - origin; });
  const float variance = mean(signal, job.length, [&](auto x) { return square(x - origin - centre); });
  const float scale = 1 / __builtin_sqrtf(variance + job.tiny);
  map(signal, standard, job.length, [&](auto x) {
    x = (x - origin - centre) * scale;
    return x > clip ? clip : x < -clip ? -clip : x;
  });
}

void common_envelope(const ProfileJob& job, const float* coarse, int64_t columns, float* impulsiveness,
                     float* envelope) {
  float levels[kMostCoarseBands] = {}, weights[kMostCoarseBands];
  for (int band = 0; band < job.kept; ++band) levels[band] = mean(coarse + band * columns, columns, magnitude);
  map(levels, weights, kMostCoarseBands, [&](auto x) { return 1 / (x + job.least_level); });
  in_vectors(columns, [&](int64_t i, auto lanes) WPTFAST_INLINE_LAMBDA {
    Vec<float, lanes> sum{};
    for (int band = 0; band < job.kept; ++band) {
      sum += weights[band] * magnitude(load<float, lanes>(coarse + band * columns + i));
    }
    store<float, lanes>(envelope + i, sum * (1.0f / job.kept) - 1);
  });

  if (job.jointly) {
    const float scale = 2 / __builtin_sqrtf(mean(envelope, columns, square) + job.least_level);
    for (int band = 0; band < job.kept; ++band) {
      const auto product = [&](int64_t i, auto lanes) WPTFAST_INLINE_LAMBDA {
        return magnitude(load<float, lanes>(coarse + band * columns + i)) * load<float, lanes>(envelope + i);
      };
      impulsiveness[band] = scale * weights[band] * mean_of(columns, product);
    }
  } else {
    map(levels, impulsiveness, job.kept, [&](auto x) { return x + job.least_level; });
  }

  const int64_t stride = job.envelope_stride;
  for (int64_t i = 0; stride > 1 && i < columns / stride; ++i) envelope[i] = mean(envelope + i * stride, stride, same);
}

void summarise(const ProfileJob& job, const float* fine, int64_t fine_columns, const float* rhythm,
               int64_t rhythm_columns, float* profile) {
  const int64_t per_coarse = int64_t{1} << job.fine_levels, size = job.spectrum_size();
  float *levels = profile + size, *rhythm_powers = levels + job.kept;
  mean_squares(fine, size, fine_columns, profile);
  if (!job.jointly) {
    for (int band = 0; band < job.kept; ++band) {
      const float power = mean(profile + band * per_coarse, per_coarse, same) + square(job.least_level);
      levels[band] = std::numbers::pi_v<float> / 2 * square(levels[band]) / power;
    }
    map(levels, levels, job.kept, [](auto x) { return 4 * logarithm(x); });
  }
  for (int band = 1; band < job.kept; band += 2) reverse(profile + band * per_coarse, per_coarse);
  const float floor = job.jointly ? job.floor * (mean(profile, size, same) + job.least_level) : job.floor;
  map(profile, profile, size, [&](auto x) { return logarithm(x + floor); });
  const float centre = mean(profile, size, same);
  map(profile, profile, size, [&](auto x) { return x - centre; });
  mean_squares(rhythm, kRhythmBands, rhythm_columns, rhythm_powers);
  map(rhythm_powers, rhythm_powers, kRhythmBands, [&](auto x) { return logarithm(x + job.rhythm_floor); });
}

}  // namespace wptfast::cpu::WPTFAST_ISA
