#include <algorithm>
#include <climits>

#include "beta/beta.h"
#include "beta/special.h"

namespace warpbio::beta {

double Argument::stored(std::size_t i) const {
  if (doubles_ != nullptr) return doubles_[i];
  return integers_[i] == INT_MIN ? missing_value() : integers_[i];
}

void Argument::copy(std::size_t begin, std::size_t count, double* to) const {
  if (size_ == 1) {
    std::fill_n(to, count, stored(0));
    return;
  }
  for (std::size_t run; each_ > 1 && count > 0; begin += run, count -= run) {
    run = std::min(count, each_ - begin % each_);
    to = std::fill_n(to, run, (*this)[begin]);
  }
  for (std::size_t from = begin % size_; count > 0; from = 0) {
    const std::size_t run = std::min(count, size_ - from);
    if (doubles_ != nullptr) {
      std::copy_n(doubles_ + from, run, to);
    } else {
      for (std::size_t i = 0; i < run; ++i) to[i] = stored(from + i);
    }
    to += run;
    count -= run;
  }
}

const double* Argument::view(std::size_t begin, std::size_t count, double* scratch) const {
  if (doubles_ != nullptr && each_ == 1 && begin + count <= size_) return doubles_ + begin;
  copy(begin, count, scratch);
  return scratch;
}

}  // namespace warpbio::beta
