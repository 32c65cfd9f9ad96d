#include "genotypes/call_collector.h"

#include <algorithm>

#include "core/memory.h"
#include "core/parallel.h"

namespace warpbio::genotypes {

bool CallCollector::pack(const std::vector<double>& line) {
  std::vector<std::uint8_t> codes(packed_bytes(length_));
  for (std::size_t i = 0; i < length_; ++i) {
    const double x = line[i];
    if (std::isnan(third_) && (x == 2 || x == -1)) third_ = x;
    const unsigned code = x == 0 ? kNone : x == 1 ? kOne : x == third_ ? kTwo : kMissing;
    if (code == kMissing && !std::isnan(x)) return false;
    put_code(codes.data(), i, code);
  }
  packed_.push_back(std::move(codes));
  return true;
}

void CallCollector::widen() {
  require_host_memory(context_, 8.0 * packed_.size() * length_, "Holding the dosages");
  for (const std::vector<std::uint8_t>& codes : packed_) {
    std::vector<double>& line = dosages_.emplace_back(length_);
    for (std::size_t i = 0; i < length_; ++i) line[i] = value_of(get_code(codes.data(), i));
  }
  packed_.clear();
}

void CallCollector::add(const std::vector<double>& line) {
  length_ = line.size();
  ++lines_;
  if (!has_dosages() && pack(line)) return;
  if (!has_dosages()) widen();
  dosages_.push_back(line);
  // Now and then, make sure that the copy for R would still fit.
  if (lines_ % divide_up(1 << 24, length_) == 0) {
    require_host_memory(context_, 8.0 * lines_ * length_, "Holding the dosages");
  }
}

void CallCollector::write_packed(const Recode& recode, std::uint8_t* out) const {
  const std::size_t bytes = packed_bytes(animals());
  parallel_ranges(context_, snps(), 64, [&](std::size_t begin, std::size_t end, int) {
    std::fill(out + begin * bytes, out + end * bytes, 0);
    for (std::size_t snp = begin; snp < end; ++snp) {
      unsigned table[4];
      for (unsigned code = 0; code < 4; ++code) {
        const double x = recode(snp, value_of(code));
        table[code] = x >= 0 && x <= 2 ? kCodeOfCount[static_cast<int>(x)] : kMissing;
      }
      for (std::size_t animal = 0; animal < animals(); ++animal) {
        const unsigned code = line_is_snp_ ? get_code(packed_[snp].data(), animal)
                                           : get_code(packed_[animal].data(), snp);
        put_code(out + snp * bytes, animal, table[code]);
      }
    }
  });
}

void CallCollector::write_dosages(const Recode& recode, double* out) const {
  parallel_ranges(context_, snps(), 64, [&](std::size_t begin, std::size_t end, int) {
    for (std::size_t snp = begin; snp < end; ++snp) {
      for (std::size_t animal = 0; animal < animals(); ++animal) {
        out[snp * animals() + animal] =
            recode(snp, line_is_snp_ ? dosages_[snp][animal] : dosages_[animal][snp]);
      }
    }
  });
}

}  // namespace warpbio::genotypes
