// Kernel times of NVIDIA's libraries, with the data already on the card. Prints seconds.
//   grm-peers syrk ANIMALS SNPS    cublasSsyrk over the SNPs in chunks, as in Meyer and Tier
//   grm-peers potri N              cusolverDnDpotrf + cusolverDnDpotri
#include <cublas_v2.h>
#include <cusolverDn.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <string>

namespace {

void check(int status) {
  if (status == 0) return;
  std::fprintf(stderr, "a CUDA call failed with status %d\n", status);
  std::exit(1);
}

template <class T>
T* allocate(std::size_t count) {
  T* data = nullptr;
  check(cudaMalloc(&data, count * sizeof(T)));
  return data;
}

// Values of -1, 0 and 1, plus `diagonal` on the diagonal.
template <class T>
__global__ void fill(T* x, std::size_t rows, T diagonal) {
  for (std::size_t row = threadIdx.x; row < rows; row += blockDim.x) {
    const std::size_t at = blockIdx.x * rows + row;
    x[at] = T((at * 0x9E3779B97F4A7C15u >> 40) % 3) - 1 + (row == blockIdx.x ? diagonal : 0);
  }
}

template <class Work>
double seconds(Work work) {
  check(cudaDeviceSynchronize());
  const auto start = std::chrono::steady_clock::now();
  work();
  check(cudaDeviceSynchronize());
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double time_syrk(int n, int snps) {
  constexpr int kChunk = 16384;
  float *z = allocate<float>(std::size_t(n) * kChunk), *g = allocate<float>(std::size_t(n) * n);
  fill<<<kChunk, 256>>>(z, n, 0.0f);
  cublasHandle_t blas;
  check(cublasCreate(&blas));
  const auto add = [&](int k, float beta) {
    const float one = 1;
    check(cublasSsyrk(blas, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, n, k, &one, z, n, &beta, g, n));
  };
  add(kChunk, 0);
  return seconds([&] {
    for (int done = 0; done < snps; done += kChunk) add(std::min(kChunk, snps - done), done > 0);
  });
}

double time_potri(int n) {
  double* a = allocate<double>(std::size_t(n) * n);
  int* info = allocate<int>(1);
  cusolverDnHandle_t solver;
  check(cusolverDnCreate(&solver));
  double best = 1e30;
  for (const auto triangle : {CUBLAS_FILL_MODE_LOWER, CUBLAS_FILL_MODE_UPPER}) {
    int factor_size = 0, inverse_size = 0;
    check(cusolverDnDpotrf_bufferSize(solver, triangle, n, a, n, &factor_size));
    check(cusolverDnDpotri_bufferSize(solver, triangle, n, a, n, &inverse_size));
    const int size = std::max(factor_size, inverse_size);
    double* work = allocate<double>(size);
    for (int round = 0; round < 3; ++round) {
      fill<<<n, 256>>>(a, n, 2.0 * n);
      best = std::min(best, seconds([&] {
                        check(cusolverDnDpotrf(solver, triangle, n, a, n, work, size, info));
                        check(cusolverDnDpotri(solver, triangle, n, a, n, work, size, info));
                      }));
    }
    check(cudaFree(work));
  }
  return best;
}

}  // namespace

int main(int count, char** words) {
  if (count == 4 && words[1] == std::string("syrk")) {
    std::printf("%g\n", time_syrk(std::atoi(words[2]), std::atoi(words[3])));
  } else if (count == 3 && words[1] == std::string("potri")) {
    std::printf("%g\n", time_potri(std::atoi(words[2])));
  } else {
    return 2;
  }
}
