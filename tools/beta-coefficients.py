"""Prints the two polynomials of inst/include/warpbio/beta/coefficients.h. Needs mpmath."""

import mpmath as mp

mp.mp.dps = 80


def stirling_error(v: mp.mpf) -> mp.mpf:
    """The error of Stirling's formula for log Gamma(1 + z), where v = (z - 1.5) / (z + 1.5)."""
    n = 1 + 1.5 * (1 + v) / (1 - v)
    return mp.loggamma(n) - (n - 0.5) * mp.log(n) + n - mp.log(2 * mp.pi) / 2


def scaled_mills_ratio(v: mp.mpf) -> mp.mpf:
    """(z + 4) times the normal tail over the density at z, where v = (3z - 4) / (z + 4)."""
    z = 4 * (1 + v) / (3 - v)
    return (z + 4) * mp.ncdf(-z) / mp.npdf(z)


for function, terms in ((stirling_error, 23), (scaled_mills_ratio, 18)):
    coefficients, error = mp.chebyfit(function, [-1, 1 - mp.mpf(10) ** -20], terms, error=True)
    print(f"// {function.__name__}: error {mp.nstr(error, 2)}")
    print(", ".join(repr(float(c)) for c in reversed(coefficients)))
