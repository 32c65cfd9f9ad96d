"""Arrays that are already on a GPU, as version 3 of the CUDA Array Interface describes them."""

import math
from typing import Any, NamedTuple

import numpy as np

from warpbio import _core
from warpbio._host import as_doubles
from warpbio._types import Request


class Operand(NamedTuple):
    address: int  # 0 for a constant
    constant: float
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements

    def broadcast(self, axes: int) -> tuple[int, float, list[int]]:
        strides = [0 if length == 1 else step for length, step in zip(self.shape, self.strides)]
        return self.address, self.constant, [0] * (axes - len(strides)) + strides

    def overlaps(self, other: "Operand") -> bool:
        (begin, end), (other_begin, other_end) = self.extent(), other.extent()
        return begin < other_end and other_begin < end

    def extent(self) -> tuple[int, int]:
        spans = [8 * (length - 1) * step for length, step in zip(self.shape, self.strides)]
        return (self.address + sum(min(span, 0) for span in spans),
                self.address + sum(max(span, 0) for span in spans) + 8)


def is_on_card(values: object) -> bool:
    return hasattr(values, "__cuda_array_interface__")


def as_operand(values: Any, name: str) -> Operand:
    if not is_on_card(values):
        constant = as_doubles(values, name)
        if constant.size != 1:
            raise TypeError(f"`{name}` must be one number or an array on the GPU, like the others")
        return Operand(0, constant.item(), constant.shape, (0,) * constant.ndim)
    interface = values.__cuda_array_interface__
    if np.dtype(interface["typestr"]) != np.float64 or interface.get("mask") is not None:
        raise TypeError(f"`{name}` must hold float64 without a mask, not {interface['typestr']}")
    address, shape = interface["data"][0], tuple(interface["shape"])
    strides = interface.get("strides") or [8 * math.prod(shape[i + 1:]) for i in range(len(shape))]
    if any(place % 8 for place in (address, *strides)):
        raise ValueError(f"`{name}` must be aligned to 8 bytes")
    return Operand(address, 0.0, shape, tuple(step // 8 for step in strides))


def evaluate(request: Request, given: dict[str, Any], out: Any, backend: str) -> Any:
    if backend not in ("auto", "cuda"):
        raise ValueError(f"arrays on the GPU cannot be computed with backend={backend!r}")
    if not is_on_card(out):
        raise TypeError("arrays on the GPU need an `out` on the GPU, such as cupy.empty_like(x)")
    inputs = {name: as_operand(values, name) for name, values in given.items()}
    result = as_operand(out, "out")
    shape = np.broadcast_shapes(*(operand.shape for operand in inputs.values()))
    if result.shape != shape or out.__cuda_array_interface__["data"][1]:
        raise ValueError(f"`out` must be writeable and have the shape {shape}, not {result.shape}")
    if 0 in shape:
        return out
    for name, operand in inputs.items():
        if operand != result and operand.overlaps(result):
            raise ValueError(f"`out` may be `{name}` itself, but may not overlap it otherwise")
    operands = [operand.broadcast(len(shape)) for operand in (*inputs.values(), result)]
    _core.evaluate_on_card(*request, operands, shape)
    return out
