// Checksums for checkpoints. Both are part of the stored format: see docs/scaling-out.md.
#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "bind.h"

using namespace warpbio;

namespace {

class Checksum {
 public:
  Checksum(const Context& context, uLong start) : context_(context), crc_(start) {}
  SEXP result() const { return Rf_ScalarReal(static_cast<double>(crc_)); }

  void add_bytes(const void* data, std::size_t size) {
    constexpr std::size_t kPiece = 1 << 24;
    for (std::size_t at = 0; at < size; at += kPiece) {
      crc_ = crc32(crc_, static_cast<const Bytef*>(data) + at, std::min(kPiece, size - at));
      context_.monitor->poll();
    }
  }

  // The values and their shape, but not how R stores them: 1L is 1, a factor is its text, and text
  // is UTF-8. Other attributes, and anything but vectors and lists, are left out.
  void add_object(SEXP x) {
    R_CheckStack();
    if (!Rf_isVector(x) || XLENGTH(x) == 0) return add_head('0', 0);
    const R_xlen_t size = XLENGTH(x);
    if (Rf_isFactor(x)) {
      add_text(Rcpp::RObject(Rf_asCharacterFactor(x)));
    } else if (TYPEOF(x) == STRSXP) {
      add_text(x);
    } else if (TYPEOF(x) == RAWSXP) {
      add_head('r', size);
      add_bytes(RAW_RO(x), size);
    } else if (TYPEOF(x) == REALSXP) {
      add_numbers(REAL_RO(x), size);
    } else if (TYPEOF(x) == INTSXP || TYPEOF(x) == LGLSXP) {
      add_numbers(INTEGER_RO(x), size);
    } else if (TYPEOF(x) == VECSXP) {
      add_head('l', size);
      for (R_xlen_t i = 0; i < size; ++i) add_object(VECTOR_ELT(x, i));
    }
    add_object(Rf_getAttrib(x, R_NamesSymbol));
    add_object(Rf_getAttrib(x, R_DimSymbol));
  }

 private:
  // Processors differ in the bits of a NaN.
  static double canonical(double x) {
    return std::isnan(x) ? std::numeric_limits<double>::quiet_NaN() : x;
  }
  static double canonical(int x) { return canonical(x == NA_INTEGER ? NA_REAL : x); }

  void add_head(char kind, double size) {
    add_bytes(&kind, 1);
    add_bytes(&size, sizeof size);
  }

  template <class T>
  void add_numbers(const T* values, R_xlen_t size) {
    add_head('n', size);
    constexpr R_xlen_t kBatch = 1024;
    double batch[kBatch];
    for (R_xlen_t at = 0; at < size; at += kBatch) {
      const R_xlen_t count = std::min(kBatch, size - at);
      std::transform(values + at, values + at + count, batch, [](T x) { return canonical(x); });
      add_bytes(batch, count * sizeof(double));
    }
  }

  void add_text(SEXP x) {
    add_head('t', XLENGTH(x));
    for (R_xlen_t i = 0; i < XLENGTH(x); ++i) {
      const SEXP each = STRING_ELT(x, i);
      const char* text = Rf_getCharCE(each) == CE_LATIN1 ? Rf_translateCharUTF8(each) : CHAR(each);
      add_bytes(text, std::strlen(text) + 1);
    }
  }

  const Context& context_;
  uLong crc_;
};

}  // namespace

// The CRC-32 of a raw vector, continued from `start`.
// [[Rcpp::export(rng = false)]]
SEXP cpp_checksum(SEXP settings, Rcpp::RawVector bytes, int start) {
  return bind::with_context(settings, [&](const Context& context) {
    Checksum checksum(context, start);
    checksum.add_bytes(bytes.begin(), bytes.size());
    return checksum.result();
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_fingerprint(SEXP settings, SEXP x) {
  return bind::with_context(settings, [&](const Context& context) {
    Checksum checksum(context, 0);
    checksum.add_object(x);
    return checksum.result();
  });
}
