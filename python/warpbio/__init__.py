"""The beta distribution's functions, on an NVIDIA GPU or on all cores of the processor."""

from importlib.metadata import version

from warpbio import beta
from warpbio._info import BackendInfo, backend_info

__all__ = ["BackendInfo", "backend_info", "beta"]
__version__ = version("warpbio")
