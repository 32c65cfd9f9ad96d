#include <cublas_v2.h>
#include <cusolverDn.h>

#include <map>
#include <mutex>

#include "cuda/blas.h"
#include "cuda/status.h"
#include "cuda/toolkit.h"

namespace warpbio::cuda {
namespace {

// cublasGemmEx is overloaded in C++, so its type cannot be taken from the declaration.
using GemmEx = cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                              const void*, const void*, cudaDataType, int, const void*,
                              cudaDataType, int, const void*, void*, cudaDataType, int,
                              cublasComputeType_t, cublasGemmAlgo_t);

const os::SharedLibrary& cublas() {
  static const os::SharedLibrary library =
      open_toolkit_library("cuBLAS", "cublas", CUBLAS_VER_MAJOR);
  return library;
}

const os::SharedLibrary& cusolver() {
  static const os::SharedLibrary library =
      open_toolkit_library("cuSOLVER", "cusolver", CUSOLVER_VER_MAJOR);
  return library;
}

// A library that finds no room for its kernels may report any status.
void check_status(cublasStatus_t status, const char* call) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  if (status == CUBLAS_STATUS_ALLOC_FAILED || nearly_full()) {
    check(cudaErrorMemoryAllocation, "running cuBLAS");
  }
  fail("cuda", call, " failed: ", WARPBIO_IMPORT(cublas(), cublasGetStatusString)(status), ".");
}

void check_status(cusolverStatus_t status, const char* call) {
  if (status == CUSOLVER_STATUS_SUCCESS) return;
  if (status == CUSOLVER_STATUS_ALLOC_FAILED || nearly_full()) {
    check(cudaErrorMemoryAllocation, "running cuSOLVER");
  }
  fail("cuda", call, " failed with status ", status, ".");
}

#define WARPBIO_CALL(library, name, ...)                           \
  do {                                                             \
    static auto* const function = WARPBIO_IMPORT(library(), name); \
    check_status(function(__VA_ARGS__), #name);                    \
  } while (false)

struct Handles {
  cublasHandle_t blas = nullptr;
  cusolverDnHandle_t solver = nullptr;
};

Handles& handles(int device, int lane) {
  static std::mutex mutex;
  static std::map<std::pair<int, int>, Handles> all;
  const std::lock_guard<std::mutex> lock(mutex);
  return all[{device, lane}];
}

cublasOperation_t operation(const Operand& x) { return x.transposed ? CUBLAS_OP_T : CUBLAS_OP_N; }

}  // namespace

Blas::Blas(const Context& context, cudaStream_t stream, int lane)
    : device_(context.device), lane_(lane), stream_(stream) {
  cublasHandle_t& handle = handles(device_, lane).blas;
  if (handle == nullptr) {
    cublasHandle_t made = nullptr;  // a failure may leave it dangling
    WARPBIO_CALL(cublas, cublasCreate, &made);
    handle = made;
  }
  WARPBIO_CALL(cublas, cublasSetStream, handle, stream);
  blas_ = handle;
}

cusolverDnContext* Blas::solver() const {
  cusolverDnHandle_t& handle = handles(device_, lane_).solver;
  if (handle == nullptr) {
    cusolverDnHandle_t made = nullptr;
    WARPBIO_CALL(cusolver, cusolverDnCreate, &made);
    handle = made;
  }
  WARPBIO_CALL(cusolver, cusolverDnSetStream, handle, stream_);
  return handle;
}

void Blas::gemm(std::size_t m, std::size_t n, std::size_t k, double alpha, Operand a, Operand b,
                double beta, double* c, std::size_t stride) const {
  WARPBIO_CALL(cublas, cublasDgemm, blas_, operation(a), operation(b), m, n, k, &alpha, a.data,
               a.stride, b.data, b.stride, &beta, c, stride);
}

void Blas::syrk(std::size_t n, std::size_t k, double alpha, Operand a, double beta, double* c,
                std::size_t stride) const {
  WARPBIO_CALL(cublas, cublasDsyrk, blas_, CUBLAS_FILL_MODE_LOWER, operation(a), n, k, &alpha,
               a.data, a.stride, &beta, c, stride);
}

void Blas::add(std::size_t m, std::size_t n, double alpha, Operand a, double beta, Operand b,
               double* c, std::size_t stride) const {
  if (m == 0 || n == 0) return;
  WARPBIO_CALL(cublas, cublasDgeam, blas_, operation(a), operation(b), m, n, &alpha, a.data,
               a.stride, &beta, b.data, b.stride, c, stride);
}

void Blas::gemm_int8(std::size_t m, std::size_t n, std::size_t k, const std::int8_t* a,
                     const std::int8_t* b, std::int32_t* c) const {
  static GemmEx* const function = cublas().function<GemmEx>("cublasGemmEx");
  const std::int32_t one = 1, zero = 0;
  check_status(
      function(blas_, CUBLAS_OP_T, CUBLAS_OP_N, m, n, k, &one, a, CUDA_R_8I, k, b, CUDA_R_8I, k,
               &zero, c, CUDA_R_32I, m, CUBLAS_COMPUTE_32I, CUBLAS_GEMM_DEFAULT),
      "cublasGemmEx");
}

void Blas::solve_lower(std::size_t n, Operand l, double* b, std::size_t stride) const {
  const double one = 1;
  WARPBIO_CALL(cublas, cublasDtrsm, blas_, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER, operation(l),
               CUBLAS_DIAG_NON_UNIT, n, n, &one, l.data, l.stride, b, stride);
}

std::size_t Blas::cholesky_work(std::size_t n, std::size_t stride) const {
  int size = 0;
  WARPBIO_CALL(cusolver, cusolverDnDpotrf_bufferSize, solver(), CUBLAS_FILL_MODE_LOWER, n, nullptr,
               stride, &size);
  return size;
}

void Blas::cholesky(std::size_t n, double* a, std::size_t stride, const Buffer<double>& work,
                    int* info) const {
  WARPBIO_CALL(cusolver, cusolverDnDpotrf, solver(), CUBLAS_FILL_MODE_LOWER, n, a, stride,
               work.data(), work.size(), info);
}

}  // namespace warpbio::cuda
