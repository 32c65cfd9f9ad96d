"""Prints the median seconds of CuPy's betainc on N values, from host array to host array."""

import statistics
import sys
import time

import cupy
import numpy
from cupyx.scipy.special import betainc


def seconds(x: numpy.ndarray) -> float:
    start = time.perf_counter()
    betainc(9.34, 11.34, cupy.asarray(x)).get()
    return time.perf_counter() - start


values = numpy.random.default_rng(1).random(int(sys.argv[1]))
seconds(values)
print(statistics.median(seconds(values) for _ in range(3)))
