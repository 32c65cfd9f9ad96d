// Numbers of about 31 digits, held as the unevaluated sum of two doubles (Dekker 1971).
#pragma once

#include <cmath>

namespace warpbio::wf {

class DoubleDouble {
 public:
  DoubleDouble(double value = 0) : high_(value), low_(0) {}
  explicit operator double() const { return high_; }

  friend DoubleDouble operator+(DoubleDouble a, DoubleDouble b) {
    const double sum = a.high_ + b.high_, from_b = sum - a.high_;
    const double error = (a.high_ - (sum - from_b)) + (b.high_ - from_b);
    return {sum, error + a.low_ + b.low_};
  }
  friend DoubleDouble operator-(DoubleDouble a, DoubleDouble b) {
    b.high_ = -b.high_;
    b.low_ = -b.low_;
    return a + b;
  }
  friend DoubleDouble operator*(DoubleDouble a, DoubleDouble b) {
    const double product = a.high_ * b.high_;
    return {product, std::fma(a.high_, b.high_, -product) + (a.high_ * b.low_ + a.low_ * b.high_)};
  }
  friend DoubleDouble operator/(DoubleDouble a, double b) {
    const double quotient = a.high_ / b;
    return {quotient, (a - DoubleDouble(quotient) * b).high_ / b};
  }
  DoubleDouble& operator+=(DoubleDouble b) { return *this = *this + b; }

 private:
  DoubleDouble(double large, double small) : high_(large + small), low_(small - (high_ - large)) {}
  double high_, low_;
};

}  // namespace warpbio::wf
