"""The GPU peers of bench/ode.R: python3 ode-peers.py CASE FILE.

Prints the seconds of a warm run with the data on the device, and saves the results as doubles.
"""

import os
import statistics
import sys
import time
from collections.abc import Callable

import numpy as np

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

# Like warpbio's kernel, it leaves a set once that has blown up.
ROSSLER = r"""
extern "C" __global__ void rossler(const float* pa, const float* pb, const float* pc, int sets,
                                   int steps, float* lambda) {
  const int set = blockIdx.x * blockDim.x + threadIdx.x;
  if (set >= sets) return;
  const float a = pa[set], b = pb[set], c = pc[set], h = 0.001f;
  float x = -9, y = 0, z = 0, u = 1, v = 0, w = 0, sum = 0;
  for (int done = 0; done < steps && isfinite(sum); done += 64) {
#pragma unroll
    for (int i = 0; i < 64; ++i) {
      const float dx = -y - z, dy = x + a * y, dz = b + z * (x - c);
      const float du = -v - w, dv = u + a * v, dw = z * u + (x - c) * w;
      x += h * dx, y += h * dy, z += h * dz;
      u += h * du, v += h * dv, w += h * dw;
    }
    const float square = u * u + v * v + w * w, scale = rsqrtf(square);
    u *= scale, v *= scale, w *= scale;
    sum += __logf(square);
  }
  lambda[set] = sum / (2 * h * steps);
}
"""


def seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def hand_written(ranges: list[tuple[float, float]]) -> tuple[float, np.ndarray]:
    import cupy

    c, b, a = np.meshgrid(*(np.linspace(*r, 100) for r in reversed(ranges)), indexing="ij")
    axes = [cupy.asarray(axis.ravel(), dtype="float32") for axis in (a, b, c)]
    result = cupy.empty_like(axes[0])
    kernel = cupy.RawKernel(ROSSLER, "rossler")

    def run(steps: int) -> None:
        kernel((-(-a.size // 128),), (128,), (*axes, np.int32(a.size), np.int32(steps), result))
        cupy.cuda.Device().synchronize()

    run(64)
    return seconds(lambda: run(5_000_000), 1), result.get()


def with_diffrax(case: str) -> tuple[float, np.ndarray]:
    import diffrax
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", True)

    def lorenz(t: float, y: jax.Array, rho: float) -> jax.Array:
        u, v, w = y
        return jnp.stack([10 * (v - u), u * (rho - w) - v, u * v - 8 / 3 * w])

    def robertson(t: float, y: jax.Array, k3: float) -> jax.Array:
        first, second, third = 0.04 * y[0], 3e7 * y[1] ** 2, k3 * y[1] * y[2]
        return jnp.stack([third - first, first - second - third, second])

    rates, solver, end, rtol, atol, values = {
        "lorenz": (lorenz, diffrax.Tsit5(), 1.0, 1e-8, 1e-8, (0, 21, 1_000_000)),
        "robertson": (robertson, diffrax.Kvaerno5(), 1e5, 1e-6, 1e-10, (1e3, 1e4, 100_000)),
    }[case]

    def solve(value: float) -> jax.Array:
        return diffrax.diffeqsolve(
            diffrax.ODETerm(rates), solver, 0.0, end, None, jnp.array([1.0, 0.0, 0.0]), value,
            stepsize_controller=diffrax.PIDController(rtol=rtol, atol=atol),
        ).ys[0]

    sweep, sets = jax.jit(jax.vmap(solve)), jnp.linspace(*values)
    result = np.asarray(sweep(sets))
    return seconds(lambda: sweep(sets).block_until_ready(), 3), result


GRIDS = {
    "paper": [(0, 0.99), (0, 0.99), (0, 49.5)],
    "bounded": [(0.05, 0.2), (0.2, 0.99), (3, 12)],
}

if __name__ == "__main__":
    name, path = sys.argv[1:]
    elapsed, results = hand_written(GRIDS[name]) if name in GRIDS else with_diffrax(name)
    results.astype("float64").tofile(path)
    print(elapsed)
