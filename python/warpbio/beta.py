"""The functions of scipy.stats.beta, with its arguments, broadcasting and results at the edges.

X = loc + scale * B, where B has the shapes `a` and `b`. A shape or scale that is not positive gives
NaN. Each function returns float64 values, and also takes:

backend
    "auto" (whichever of the next two is faster), "cpu", "cuda", "hybrid" (both at once) or
    "reference" (serial, on GSL).
threads
    The number of CPU threads; by default all cores.
out
    An array of float64 to fill and return. If any argument is on a GPU, as from CuPy or PyTorch,
    the work is done there, and `out` must be there too.
"""

import operator
from typing import Any

from warpbio import _card, _host
from warpbio._types import Backend, Request, Values

__all__ = ["cdf", "isf", "logcdf", "logpdf", "logsf", "pdf", "ppf", "sf"]


def _evaluate(
    request: Request, backend: Backend, threads: int | None, out: object, **given: Values
) -> Any:
    if threads is not None and not 1 <= operator.index(threads) <= 4096:
        raise ValueError(f"`threads` must be from 1 to 4096, not {threads}")
    if any(_card.is_on_card(values) for values in (out, *given.values())):
        return _card.evaluate(request, given, out, backend)
    return _host.evaluate(request, given, out, backend, threads or 0)


def pdf(
    x: Values, a: Values, b: Values, loc: Values = 0, scale: Values = 1, *,
    backend: Backend = "auto", threads: int | None = None, out: Values | None = None,
) -> Any:
    """The density."""
    request = Request("density")
    return _evaluate(request, backend, threads, out, x=x, a=a, b=b, loc=loc, scale=scale)


def logpdf(
    x: Values, a: Values, b: Values, loc: Values = 0, scale: Values = 1, *,
    backend: Backend = "auto", threads: int | None = None, out: Values | None = None,
) -> Any:
    """The logarithm of the density."""
    request = Request("density", logged=True)
    return _evaluate(request, backend, threads, out, x=x, a=a, b=b, loc=loc, scale=scale)


def cdf(
    x: Values, a: Values, b: Values, loc: Values = 0, scale: Values = 1, *,
    backend: Backend = "auto", threads: int | None = None, out: Values | None = None,
) -> Any:
    """The distribution function, P(X <= x)."""
    request = Request("cdf")
    return _evaluate(request, backend, threads, out, x=x, a=a, b=b, loc=loc, scale=scale)


def logcdf(
    x: Values, a: Values, b: Values, loc: Values = 0, scale: Values = 1, *,
    backend: Backend = "auto", threads: int | None = None, out: Values | None = None,
) -> Any:
    """The logarithm of `cdf`, which stays finite where that underflows."""
    request = Request("cdf", logged=True)
    return _evaluate(request, backend, threads, out, x=x, a=a, b=b, loc=loc, scale=scale)


def sf(
    x: Values, a: Values, b: Values, loc: Values = 0, scale: Values = 1, *,
    backend: Backend = "auto", threads: int | None = None, out: Values | None = None,
) -> Any:
    """The survival function, P(X > x)."""
    request = Request("cdf", lower_tail=False)
    return _evaluate(request, backend, threads, out, x=x, a=a, b=b, loc=loc, scale=scale)


def logsf(
    x: Values, a: Values, b: Values, loc: Values = 0, scale: Values = 1, *,
    backend: Backend = "auto", threads: int | None = None, out: Values | None = None,
) -> Any:
    """The logarithm of `sf`, which stays finite where that underflows."""
    request = Request("cdf", lower_tail=False, logged=True)
    return _evaluate(request, backend, threads, out, x=x, a=a, b=b, loc=loc, scale=scale)


def ppf(
    q: Values, a: Values, b: Values, loc: Values = 0, scale: Values = 1, *,
    backend: Backend = "auto", threads: int | None = None, out: Values | None = None,
) -> Any:
    """The quantile function, the inverse of `cdf`."""
    request = Request("quantile")
    return _evaluate(request, backend, threads, out, q=q, a=a, b=b, loc=loc, scale=scale)


def isf(
    q: Values, a: Values, b: Values, loc: Values = 0, scale: Values = 1, *,
    backend: Backend = "auto", threads: int | None = None, out: Values | None = None,
) -> Any:
    """The inverse of `sf`."""
    request = Request("quantile", lower_tail=False)
    return _evaluate(request, backend, threads, out, q=q, a=a, b=b, loc=loc, scale=scale)
