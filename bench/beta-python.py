"""The Python package against SciPy on one thread, and against CuPy with arrays on the card."""

import statistics
import time
from collections.abc import Callable

import numpy as np
from scipy import stats

import warpbio
from warpbio import beta

SHAPES = 9.34, 11.34


def seconds(work: Callable[[], object], repeats: int = 3) -> list[float]:
    """The first call, and then the median of further ones."""
    times = []
    for _ in range(1 + repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return [times[0], statistics.median(times[1:])]


def report(work: str, ours: list[float], peer: str, theirs: float) -> None:
    print(f"{work}: {ours[1]:.4f} s (first call {ours[0]:.4f} s); "
          f"{peer} {theirs:.4f} s, {theirs / ours[1]:.1f}x")


def on_host() -> None:
    x = np.random.default_rng(1).random(10_000_000)
    part = x[:500_000]  # SciPy costs the same for each value, so its time is scaled up
    for name in ("cdf", "ppf"):
        ours = seconds(lambda: getattr(beta, name)(x, *SHAPES, backend="cpu", threads=1))
        theirs = seconds(lambda: getattr(stats.beta, name)(part, *SHAPES), 1)[1]
        report(f"{name}, 1e7 values, one thread", ours, "SciPy", theirs * len(x) / len(part))


def on_card() -> None:
    import cupy
    from cupyx.scipy.special import betainc

    x = cupy.random.default_rng(1).random(100_000_000)
    out = cupy.empty_like(x)

    def peer() -> None:
        betainc(*SHAPES, x, out=out)
        cupy.cuda.Device().synchronize()

    ours = seconds(lambda: beta.cdf(x, *SHAPES, out=out))
    report("cdf, 1e8 values on the card", ours, "CuPy", seconds(peer)[1])


on_host()
if warpbio.backend_info()["cuda"]:
    on_card()
