// The CPU peers of bench/ode.R.
#include <math.h>

static double rate[3];

// The two functions that deSolve calls.
void robertson_setup(void (*fetch)(int*, double*)) {
  int count = 3;
  fetch(&count, rate);
}

void robertson(int* n, double* t, double* y, double* slope, double* out, int* ip) {
  const double first = rate[0] * y[0], second = rate[1] * y[1] * y[1];
  const double third = rate[2] * y[1] * y[2];
  slope[0] = third - first;
  slope[1] = first - second - third;
  slope[2] = second;
}

// Single-precision Euler steps of 0.001 with one deviation vector, renormalised every 100.
void rossler(double* pa, double* pb, double* pc, double* start, int* steps, double* lambda) {
  const float a = *pa, b = *pb, c = *pc, h = 0.001f;
  float x = *start, y = 0, z = 0, u = 1, v = 0, w = 0;
  double sum = 0;
  for (int done = 0; done < *steps; done += 100) {
    for (int i = 0; i < 100; ++i) {
      const float dx = -y - z, dy = x + a * y, dz = b + z * (x - c);
      const float du = -v - w, dv = u + a * v, dw = z * u + (x - c) * w;
      x += h * dx, y += h * dy, z += h * dz;
      u += h * du, v += h * dv, w += h * dw;
    }
    const float length = sqrtf(u * u + v * v + w * w);
    u /= length, v /= length, w /= length;
    sum += logf(length);
  }
  *lambda = sum / (*steps * 0.001);
}
