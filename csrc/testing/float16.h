// The two 16-bit formats by plain arithmetic, sharing nothing with the kernels' conversions.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

namespace wptfast::test {

template <int kFractionBits>
class Float16 {
 public:
  static constexpr double kEpsilon = 1.0 / (1 << kFractionBits);

  Float16() = default;

  // Rounds to nearest, ties to even.
  explicit Float16(float value) {
    const float size = std::abs(value);
    int magnitude = kInfinity + std::isnan(size);
    if (std::isfinite(size)) {
      const int exponent = std::max(std::ilogb(size), 1 - kBias);
      const int units = static_cast<int>(std::nearbyint(std::ldexp(size, kFractionBits - exponent)));
      magnitude = std::min(kInfinity, ((exponent + kBias - 1) << kFractionBits) + units);
    }
    bits_ = static_cast<uint16_t>(magnitude | (std::signbit(value) ? kSign : 0));
  }

  explicit operator float() const {
    const int magnitude = bits_ & ~kSign, field = std::max(magnitude >> kFractionBits, 1);
    if (magnitude > kInfinity) return NAN;
    const auto units = static_cast<float>(magnitude - ((field - 1) << kFractionBits));
    const float size = magnitude == kInfinity ? INFINITY : std::ldexp(units, field - kBias - kFractionBits);
    return bits_ & kSign ? -size : size;
  }

 private:
  static constexpr int kSign = 1 << 15;
  static constexpr int kInfinity = kSign - (1 << kFractionBits);
  static constexpr int kBias = (1 << (14 - kFractionBits)) - 1;

  uint16_t bits_;
};

using Half = Float16<10>;
using Bfloat16 = Float16<7>;

}  // namespace wptfast::test
