"""Writes high-precision beta values for seeded random inputs. Needs mpmath.

    python3 tools/beta-reference.py FOLDER PAIRS_PER_REGION SEED

FOLDER gets cdf.csv and quantile.csv. The tails come from the continued fraction DLMF 8.17.22 in
150 digits or, where that is too slow, from quadrature; the quantiles from Newton's method on them.
"""

import math
import random
import sys
from pathlib import Path

import mpmath as mp

mp.mp.dps = 150

# The ranges of the two shapes, which are drawn log-uniformly.
REGIONS = {
    "paper": ((0.1796, 190.69), (1.2166, 1695.87)),
    "tiny": ((1e-8, 0.1), (1e-8, 100)),
    "large": ((1e3, 1e8), (1e3, 1e8)),
    "unequal": ((1e-3, 50), (1e4, 1e8)),
    "far_tail": ((0.5, 1e4), (0.5, 1e4)),
    "middle": ((200, 2000), (200, 1e6)),
    "huge": ((1e8, 1e18), (1e8, 1e18)),
    "lopsided": ((1e-3, 1e4), (1e8, 1e40)),
}


def log_density(x: mp.mpf, a: mp.mpf, b: mp.mpf) -> mp.mpf:
    log_beta = mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b)
    return (a - 1) * mp.log(x) + (b - 1) * mp.log1p(-x) - log_beta


def lower_over_density(x: mp.mpf, a: mp.mpf, b: mp.mpf) -> mp.mpf:
    """For x below the mean."""
    deviation = mp.sqrt(a * b / (a + b) ** 3)
    if min(a, b) > 1e6 and a / (a + b) - x < 3 * deviation:
        with mp.workdps(50):

            def relative_density(t: mp.mpf) -> mp.mpf:
                return mp.exp((a - 1) * mp.log1p(-t / x) + (b - 1) * mp.log1p(t / (1 - x)))

            return mp.quad(relative_density, [0, 14 * deviation], method="gauss-legendre")
    value, c, d, n = mp.mpf(1), mp.mpf(1), mp.mpf(0), 0
    while True:
        n += 1
        m, before = n // 2, value
        top = -(a + m) * (a + b + m) if n % 2 else m * (b - m)
        term = top * x / ((a + n - 1) * (a + n))
        c, d = 1 + term / c, 1 / (1 + term * d)
        value *= c * d
        if n % 2 and abs(value / before - 1) < 1e-45:
            return x * (1 - x) / (a * value)


def log_tails(x: mp.mpf, a: mp.mpf, b: mp.mpf) -> tuple[mp.mpf, mp.mpf]:
    if x > (a + 1) / (a + b + 2):
        return log_tails(1 - x, b, a)[::-1]
    lower = log_density(x, a, b) + mp.log(lower_over_density(x, a, b))
    return lower, mp.log1p(-mp.exp(lower))


def quantile(log_p: mp.mpf, side: int, x: mp.mpf, a: mp.mpf, b: mp.mpf) -> mp.mpf | None:
    """Refines x, or gives None if rounding p has moved the root far from it."""
    for _ in range(12):
        tail = log_tails(x, a, b)[side]
        step = (tail - log_p) * mp.exp(tail - log_density(x, a, b)) * (1 - 2 * side)
        x -= step
        if not 0 < x < 1:
            break
        if abs(step) < x * 1e-24:
            return x
    return None


def draw(low: float, high: float) -> float:
    return math.exp(random.uniform(math.log(low), math.log(high)))


def points(a: float, b: float) -> list[float]:
    mean, deviation = a / (a + b), math.sqrt(a * b / (a + b + 1)) / (a + b)
    body = [mean + deviation * random.gauss(0, spread) for spread in (1, 1, 3, 15)]
    meeting = max(a, 1) / (max(a, 1) + max(b, 1)) * random.uniform(0.9, 1.1)
    ends = [random.random(), draw(1e-300, 1), 1 - draw(1e-15, 1), draw(1e-3, 700) / (b + 1)]
    return [x for x in [*body, meeting, *ends] if 0 < x < 1]


def text(value: mp.mpf) -> str:
    return mp.nstr(value, 19) if abs(value) > mp.mpf("2e-324") else "0"


def main(folder: Path, pairs: int) -> None:
    cdf = ["x,shape1,shape2,pdf,log_pdf,lower,upper,log_lower,log_upper,region"]
    quantiles = ["p,shape1,shape2,lower_tail,log_p,x,region"]
    for region, ranges in REGIONS.items():
        for _ in range(pairs):
            shapes = [draw(*bounds) for bounds in ranges]
            if region != "paper":
                random.shuffle(shapes)
            pair = ",".join(map(repr, shapes))
            for x in points(*shapes):
                exact = [mp.mpf(value) for value in (x, *shapes)]
                density, tails = log_density(*exact), log_tails(*exact)
                values = (mp.exp(density), density, *map(mp.exp, tails), *tails)
                cdf.append(f"{x!r},{pair},{','.join(map(text, values))},{region}")

                side, logged = random.randrange(2), random.random() < 0.5
                p = float(tails[side] if logged else mp.exp(tails[side]))
                if abs(p) < 1e-300 or p == 1:
                    continue
                root = quantile(p if logged else mp.log(p), side, *exact)
                if root is not None:
                    flags = f"{side == 0},{logged}".upper()
                    quantiles.append(f"{p!r},{pair},{flags},{text(root)},{region}")
    (folder / "cdf.csv").write_text("\n".join(cdf) + "\n")
    (folder / "quantile.csv").write_text("\n".join(quantiles) + "\n")


if __name__ == "__main__":
    random.seed(int(sys.argv[3]))
    main(Path(sys.argv[1]), int(sys.argv[2]))
