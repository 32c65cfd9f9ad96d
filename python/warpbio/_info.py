"""What this machine offers."""

from typing import TypedDict

from warpbio import _core


class Device(TypedDict):
    device: int
    name: str
    capability: float
    multiprocessors: int
    memory: int


class BackendInfo(TypedDict):
    cuda: bool
    reason: str | None
    remedy: str | None
    devices: list[Device]
    cuda_built: bool
    cuda_architectures: list[str]
    cuda_runtime: str | None
    cuda_driver: str | None
    threads: int
    openmp: bool
    simd: str


def backend_info() -> BackendInfo:
    """The GPUs, threads and SIMD level that warpbio will use.

    If `cuda` is False, `reason` says why no GPU can be used, and `remedy` what to do.
    """
    return _core.describe_machine()
