"""Times dadi on one reference case, for bench/wf-diffusion.R. Prints processor seconds and error.

The grids and the time step are those that spectra.json lists: the fastest found within 0.5%, or
else the closest.
"""

import json
import logging
import os
import sys
import time
from pathlib import Path
from typing import Callable

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import dadi  # noqa: E402
import numpy as np  # noqa: E402
from dadi import Integration, PhiManip  # noqa: E402

FOLDER = Path(os.environ["WARPBIO_REFERENCE"]) / "wright-fisher" / "diffusion"


def growth(first: float, last: float, length: float, passed: float = 0) -> Callable[[float], float]:
    return lambda t: first * (last / first) ** ((t + passed) / length)


def selection(count: int, gamma: float, h: float) -> dict[str, float]:
    values = {"gamma": gamma, "h": h}
    return {f"{name}{p + 1}": value for p in range(count) for name, value in values.items()}


def split_pulse(x: np.ndarray, gamma: float, h: float) -> np.ndarray:
    rates = {"m12": 0.4, "m21": 2, **selection(2, gamma, h)}
    phi = PhiManip.phi_1D_to_2D(x, PhiManip.phi_1D(x, gamma=gamma, h=h))
    phi = Integration.two_pops(phi, x, 0.11, 1.5, growth(0.3, 2, 0.15), **rates)
    phi = PhiManip.phi_2D_admix_2_into_1(phi, 0.15, x, x)
    return Integration.two_pops(phi, x, 0.04, 1.5, growth(0.3, 2, 0.15, 0.11), **rates)


def islands(x: np.ndarray, gamma: float, h: float) -> np.ndarray:
    phi = PhiManip.phi_1D_to_2D(x, PhiManip.phi_1D(x))
    return Integration.two_pops(phi, x, 12, 1, 0.4, m12=1, m21=2)


def tennessen_2012(x: np.ndarray, gamma: float, h: float) -> np.ndarray:
    n0 = 7310
    year, africa = 1 / (50 * n0), 14474 / n0
    early, late = 2 * n0 * 15e-5, 2 * n0 * 2.5e-5
    phi = Integration.one_pop(PhiManip.phi_1D(x), x, 97000 * year, africa)
    phi = PhiManip.phi_1D_to_2D(x, phi)
    phi = Integration.two_pops(phi, x, 28000 * year, africa, 1861 / n0, early, early)
    length = 17885 * year
    europe = growth(1032 / n0, 9279 / n0, length)
    phi = Integration.two_pops(phi, x, length, africa, europe, late, late)
    length = 5115 * year
    sizes = growth(africa, 432125 / n0, length), growth(9279 / n0, 501436 / n0, length)
    return Integration.two_pops(phi, x, length, *sizes, late, late)


def gutenkunst_2009(x: np.ndarray, gamma: float, h: float) -> np.ndarray:
    n0 = 7300
    year, africa, m = 1 / (50 * n0), 12300 / n0, 2 * n0 * 1e-5
    phi = PhiManip.phi_1D(x, gamma=gamma, h=h)
    phi = PhiManip.phi_1D_to_2D(x, Integration.one_pop(phi, x, 80000 * year, africa, gamma, h))
    rates = {"m12": 25 * m, "m21": 25 * m, **selection(2, gamma, h)}
    phi = Integration.two_pops(phi, x, 118800 * year, africa, 2100 / n0, **rates)
    length = 21200 * year
    sizes = growth(1000 / n0, 29725 / n0, length), growth(510 / n0, 54090 / n0, length)
    rates = selection(3, gamma, h)
    for pair, rate in {"12": 3, "13": 1.9, "23": 9.6}.items():
        rates[f"m{pair}"] = rates[f"m{pair[::-1]}"] = rate * m
    phi = PhiManip.phi_2D_to_3D_split_2(x, phi)
    return Integration.three_pops(phi, x, length, africa, *sizes, **rates)


def four_populations(x: np.ndarray, gamma: float, h: float) -> np.ndarray:
    rates = {"m12": 0.8, "m21": 0.8}
    phi = PhiManip.phi_1D_to_2D(x, PhiManip.phi_1D(x))
    phi = PhiManip.phi_2D_to_3D_split_2(x, Integration.two_pops(phi, x, 0.1, 1, 0.6, **rates))
    phi = Integration.three_pops(phi, x, 0.07, 1, 0.6, growth(0.4, 1.2, 0.1), **rates)
    phi = PhiManip.phi_3D_to_4D(phi, 0.3, 0, x, x, x, x)
    third = growth(0.4, 1.2, 0.1, 0.07)
    return Integration.four_pops(phi, x, 0.03, 1, 0.6, third, 0.5, m42=1.6, **rates)


# Each model with its ancestral size and the order of its axes.
MODELS = {
    "split_pulse.yaml": (split_pulse, 10000, ["north", "south"]),
    "islands.yaml": (islands, 10000, ["large", "small"]),
    "tennessen_2012.yaml": (tennessen_2012, 7310, ["AFR", "EUR"]),
    "gutenkunst_2009.yaml": (gutenkunst_2009, 7300, ["YRI", "CEU", "CHB"]),
    "four_populations.yaml": (four_populations, 10000, ["A", "B", "C", "D"]),
}


def time_case(case: dict) -> tuple[float, float]:
    model, n0, axes = MODELS[case["model"]]
    settings = case["dadi"]

    def spectrum(sample: list[int], points: int) -> dadi.Spectrum:
        x = dadi.Numerics.default_grid(points)
        return dadi.Spectrum.from_phi(model(x, n0 * case["s"], case["h"]), sample, [x] * len(axes))

    Integration.timescale_factor = settings["timescale_factor"]
    extrapolated = dadi.Numerics.make_extrap_func(spectrum, extrap_log=settings["log"])
    times = []
    for _ in range(3 if settings["seconds"] < 1 else 1):
        start = time.process_time()
        result = extrapolated([case["n"][name] for name in axes], settings["pts"])
        times.append(time.process_time() - start)
    cells = result.data.transpose([axes.index(name) for name in case["n"]])
    expected = dadi.Spectrum.from_file(str(FOLDER / case["file"])).filled(0)
    used = expected >= 1e-4 * expected.sum()
    theta = 4 * n0 * case["mu"] * case["sites"]
    return float(np.median(times)), np.abs(theta * cells[used] / expected[used] - 1).max()


logging.disable(logging.WARNING)
CASES = json.loads((FOLDER / "spectra.json").read_text())
print(*time_case(next(case for case in CASES if case["id"] == sys.argv[1])))
