"""The types that the public functions share."""

from typing import Any, Literal, NamedTuple, Protocol

from numpy.typing import ArrayLike


class CardArray(Protocol):
    """An array on a GPU, as from CuPy or PyTorch."""

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...


Values = ArrayLike | CardArray
Backend = Literal["auto", "cpu", "cuda", "hybrid", "reference"]


class Request(NamedTuple):
    function: Literal["density", "cdf", "quantile"]
    lower_tail: bool = True
    logged: bool = False
