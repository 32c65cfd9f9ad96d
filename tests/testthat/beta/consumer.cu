#include <warpbio/beta.h>

#include <cstdio>

__global__ void consume(double x, double a, double b, double* result) {
  result[0] = warpbio::beta_pdf(x, a, b);
  result[1] = warpbio::beta_cdf(x, a, b, false, true);
  result[2] = warpbio::beta_quantile(x, a, b);
}

int main() {
  double* result = nullptr;
  if (cudaMallocManaged(&result, 3 * sizeof(double)) != cudaSuccess) return 1;
  consume<<<1, 1>>>(0.4, 30.5, 1695.87, result);
  if (cudaDeviceSynchronize() != cudaSuccess) return 1;
  for (int i = 0; i < 3; ++i) std::printf("%.17g\n", result[i]);
}
