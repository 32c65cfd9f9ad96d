"""Arrays in the host's memory: broadcasting, `loc` and `scale`."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warpbio import _core
from warpbio._types import Request

Array = NDArray[np.float64]


def as_doubles(values: object, name: str) -> Array:
    array = np.asarray(values)
    if array.dtype.kind not in "biufO":
        raise TypeError(f"`{name}` must hold real numbers, not {array.dtype}")
    return array.astype(np.float64, copy=False)


def as_repeating(values: Array, shape: tuple[int, ...]) -> tuple[Array, int]:
    """`values` broadcast to `shape`, as an array that is tiled after each value has been repeated.

    That needs no copy unless an axis is broadcast between two that are not.
    """
    lengths = (1,) * (len(shape) - values.ndim) + values.shape
    varying = [axis for axis, length in enumerate(lengths) if length != 1]
    if not varying:
        return values.reshape(1), 1
    first, end = varying[0], varying[-1] + 1
    block = np.broadcast_to(values.reshape(lengths[first:end]), shape[first:end])
    return np.require(block, requirements=["C", "A"]), math.prod(shape[end:])


def check_out(out: object, shape: tuple[int, ...]) -> Array:
    if not isinstance(out, np.ndarray) or out.dtype != np.float64:
        raise TypeError("`out` must be an array of float64")
    if out.shape != shape or not out.flags.writeable:
        raise ValueError(f"`out` must be writeable and have the shape {shape}, not {out.shape}")
    return out


def fill(request: Request, inputs: list[Array], out: Array, backend: str, threads: int) -> None:
    if out.flags.f_contiguous and not out.flags.c_contiguous:
        inputs = [values.reshape((1,) * (out.ndim - values.ndim) + values.shape).T
                  for values in inputs]
        out = out.T
    direct = out.flags.carray and not any(np.may_share_memory(out, values) for values in inputs)
    result = out if direct else np.empty(out.shape)
    arguments = [as_repeating(values, out.shape) for values in inputs]
    _core.evaluate(*request, arguments, result, backend, threads)
    if not direct:
        out[...] = result


def evaluate(
    request: Request, given: dict[str, Any], out: object, backend: str, threads: int
) -> Any:
    arrays = [as_doubles(values, name) for name, values in given.items()]
    x, a, b, loc, scale = arrays
    shape = np.broadcast_shapes(*(values.shape for values in arrays))
    by_columns = max(arrays, key=np.size).flags.fnc
    result = np.empty(shape, order="F" if by_columns else "C") if out is None else out
    result = check_out(result, shape)
    if np.all(loc == 0) and np.all(scale == 1):
        fill(request, [x, a, b], result, backend, threads)
    else:
        with np.errstate(all="ignore"):
            scale = np.where(scale > 0, scale, np.nan)
            if request.function == "quantile":
                loc = loc.copy() if np.may_share_memory(loc, result) else loc
                fill(request, [x, a, b], result, backend, threads)
                result *= scale
                result += loc
            else:
                fill(request, [np.asarray((x - loc) / scale), a, b], result, backend, threads)
            if request.function == "density" and request.logged:
                result -= np.log(scale)
            elif request.function == "density":
                result /= scale
    return result[()] if out is None and not shape else result
