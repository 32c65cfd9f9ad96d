#include <gsl/gsl_errno.h>

#include <algorithm>
#include <climits>
#include <new>

#include "bind.h"
#include "build_config.h"
#include "core/error.h"
#include "core/memory.h"
#include "core/notice.h"
#include "core/parallel.h"
#include "core/system.h"
#include "cuda/status.h"
#include "linalg/blas.h"

namespace warpbio::bind {
namespace {

// R leaves a call by a long jump, which would skip destructors. Rcpp turns it into an exception
// that is not a std::exception, and resumes the jump once the stack has unwound.
void check_interrupt() {
  Rcpp::unwindProtect([] {
    R_CheckUserInterrupt();
    return R_NilValue;
  });
}

void show_notices() {
  for (const Notice& notice : take_notices()) {
    const Rcpp::Function inform = Rcpp::Environment::namespace_env("warpbio")["inform"];
    inform(notice.kind, Rcpp::String(notice.text, CE_UTF8));
  }
}

// GSL's default handler of errors aborts the process, and other packages may want their own.
struct GslHandlerOff {
  gsl_error_handler_t* before = gsl_set_error_handler_off();
  ~GslHandlerOff() { gsl_set_error_handler(before); }
};

std::size_t byte_limit(SEXP value) {
  return static_cast<std::size_t>(std::min(Rf_asReal(value), 1e18));
}

}  // namespace

SEXP guarded(const std::function<SEXP()>& body) {
  std::string kind, message;
  try {
    const GslHandlerOff handler_off;
    return body();
  } catch (const Error& error) {
    kind = error.kind();
    message = error.what();
  } catch (const std::bad_alloc&) {
    kind = "memory";
    message = "The machine ran out of memory.";
  } catch (const std::exception& error) {
    kind = "internal";
    message = concat("Internal error in warpbio: ", error.what());
  }
  const Rcpp::Function abort = Rcpp::Environment::namespace_env("warpbio")["abort"];
  return abort(kind, Rcpp::String(message, CE_UTF8));
}

SEXP with_context(SEXP settings, const std::function<SEXP(const Context&)>& body) {
  return guarded([&] {
    // By position, in the order of compute_settings(): short calls cannot afford name look-ups.
    enum { kBackend, kThreads, kDevice, kSimd, kGpuMemory, kHostMemory, kProgress };
    const auto field = [&](int i) { return VECTOR_ELT(settings, i); };
    Monitor monitor([&](const char* step, double fraction) {
      check_interrupt();
      if (field(kProgress) != R_NilValue) Rcpp::Function(field(kProgress))(step, fraction);
    });
    Context context;
    context.backend = parse_backend(CHAR(Rf_asChar(field(kBackend))));
    context.threads = usable_threads(Rf_asInteger(field(kThreads)));
    context.device = Rf_asInteger(field(kDevice));
    context.simd = std::min(detect_simd(), parse_simd(CHAR(Rf_asChar(field(kSimd)))));
    context.gpu_memory = byte_limit(field(kGpuMemory));
    context.host_memory = byte_limit(field(kHostMemory));
    context.monitor = &monitor;
    // On R's protection stack, which unlike an RObject does not mark the result as shared.
    const Rcpp::Shield<SEXP> result(body(context));
    show_notices();
    return static_cast<SEXP>(result);
  });
}

Rcpp::RObject allocate(const Context& context, SEXPTYPE type, double length,
                       const std::string& what) {
  const double bytes = length * (type == RAWSXP ? 1 : type == REALSXP ? 8 : 4);
  try {
    require_host_memory(context, bytes, what);
  } catch (const Error&) {
    R_gc();  // earlier results may be waiting to be collected
    require_host_memory(context, bytes, what);
  }
  if (length > static_cast<double>(R_XLEN_T_MAX)) fail("memory", what, " is too long for R.");
  // Not returned through unwindProtect, which keeps a reference: R would then take the vector for
  // shared, and copy it when an attribute is set.
  Rcpp::RObject result;
  Rcpp::unwindProtect([&] {
    result = Rf_allocVector(type, static_cast<R_xlen_t>(length));
    return R_NilValue;
  });
  if (bytes > 0) {
    os::prefer_huge_pages(const_cast<void*>(DATAPTR_RO(result)), static_cast<std::size_t>(bytes));
  }
  return result;
}

Rcpp::RObject allocate_matrix(const Context& context, SEXPTYPE type, std::size_t rows,
                              std::size_t columns, const std::string& what) {
  if (rows > INT_MAX || columns > INT_MAX) fail("memory", what, " is too large for an R matrix.");
  Rcpp::RObject result = allocate(context, type, static_cast<double>(rows) * columns, what);
  result.attr("dim") = Rcpp::IntegerVector::create(rows, columns);
  return result;
}

void check_interrupt_at(std::size_t i) {
  if (i % 65536 == 65535) check_interrupt();
}

Rcpp::CharacterVector strings(const std::vector<std::string>& values) {
  Rcpp::CharacterVector result(values.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    check_interrupt_at(i);
    SET_STRING_ELT(result, i, Rf_mkCharCE(values[i].c_str(), CE_UTF8));
  }
  return result;
}

}  // namespace warpbio::bind

using namespace warpbio;
using Rcpp::Named;

// [[Rcpp::export(rng = false)]]
SEXP cpp_cpu_info(SEXP settings) {
  return bind::with_context(settings, [](const Context& context) -> SEXP {
    return Rcpp::List::create(Named("threads") = context.threads, Named("openmp") = has_openmp(),
                              Named("simd") = simd_name(context.simd),
                              Named("blas") = linalg::blas_description(),
                              Named("blas_threads") = linalg::blas_threads());
  });
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_cuda_info() {
  return bind::guarded([]() -> SEXP {
    const cuda::Status& status = cuda::status();
    std::vector<std::string> names;
    std::vector<int> capability, multiprocessors;
    std::vector<double> memory;
    for (const cuda::Device& device : status.devices) {
      names.push_back(device.name);
      capability.push_back(device.capability);
      multiprocessors.push_back(device.multiprocessors);
      memory.push_back(static_cast<double>(device.memory));
    }
    return Rcpp::List::create(Named("usable") = status.usable, Named("built") = build::kCuda,
                              Named("architectures") = build::kCudaArchitectures,
                              Named("reason") = status.reason, Named("remedy") = status.remedy,
                              Named("runtime") = status.runtime_version,
                              Named("driver") = status.driver_version, Named("name") = names,
                              Named("capability") = capability,
                              Named("multiprocessors") = multiprocessors, Named("memory") = memory);
  });
}

// Whether a context exists, and the device memory held now and at most since the last call.
// [[Rcpp::export(rng = false)]]
SEXP cpp_cuda_usage() {
  const cuda::MemoryUse use = cuda::take_memory_use();
  return Rcpp::List::create(Named("started") = cuda::started(),
                            Named("live") = static_cast<double>(use.live),
                            Named("peak") = static_cast<double>(use.peak));
}

// [[Rcpp::export(rng = false)]]
SEXP cpp_require_memory(SEXP settings, double bytes, std::string what) {
  return bind::with_context(settings, [&](const Context& context) {
    require_host_memory(context, bytes, what);
    return R_NilValue;
  });
}
