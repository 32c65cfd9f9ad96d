from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from warpbio._info import BackendInfo

def evaluate(
    function: str,
    lower_tail: bool,
    logged: bool,
    arguments: Sequence[tuple[NDArray[np.float64], int]],
    out: NDArray[np.float64],
    backend: str,
    threads: int,
) -> None:
    """Fills `out` from x, a and b. Each is repeated as by tile(repeat(values, each))."""

def evaluate_on_card(
    function: str,
    lower_tail: bool,
    logged: bool,
    operands: Sequence[tuple[int, float, Sequence[int]]],
    shape: Sequence[int],
) -> None:
    """x, a, b, loc, scale and out: an address with strides in elements, or 0 with a constant."""

def describe_machine() -> BackendInfo: ...
