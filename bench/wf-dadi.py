"""Times dadi on the three neutral scenarios, for bench/wf.R. Prints CSV.

Each scenario gets the fastest of several grids and time steps that comes within 0.5% of dadi's own
converged spectrum, over the cells with at least 0.1% of the sites. If none does, it gets the
closest.
"""

import csv
import json
import logging
import os
import time
from pathlib import Path

import dadi
import numpy as np

FOLDER = Path(os.environ["WARPBIO_REFERENCE"]) / "wright-fisher"
GRIDS = (10, 15, 20, 30, 40, 60, 80, 120, 200)
TIME_STEPS = (1e-1, 3e-2, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4)


def size_of(epoch: dict, p: int, n0: float, length: float):
    first, last = epoch["N"][p] / n0, epoch.get("N_last", epoch["N"])[p] / n0
    return first if first == last else lambda t: first * (last / first) ** (t / length)


def spectrum(scenario: dict, sample: list, points: int) -> dadi.Spectrum:
    n0 = scenario["N0"]
    m0 = 2 * n0 / (1 + scenario["F"][0])
    grid = dadi.Numerics.default_grid(points)
    phi = dadi.PhiManip.phi_1D(grid)
    for epoch in scenario["epochs"]:
        count = sum(n > 0 for n in epoch["N"])
        if count > phi.ndim:  # the generation that founds a population
            split = dadi.PhiManip.phi_1D_to_2D if count == 2 else dadi.PhiManip.phi_2D_to_3D_split_2
            phi = split(grid, phi)
            continue
        length = (epoch["last"] - epoch["first"] + 1) / m0
        sizes = [size_of(epoch, p, n0, length) for p in range(count)]
        rates = {f"m{m['to']}{m['from']}": m0 * m["proportion"] for m in epoch["migration"]}
        integrate = getattr(dadi.Integration, ("one_pop", "two_pops", "three_pops")[count - 1])
        phi = integrate(phi, grid, length, *sizes, **rates)
    theta = 2 * m0 * scenario["mu"] * scenario["L"]
    return theta * dadi.Spectrum.from_phi(phi, sample, [grid] * phi.ndim)


def fastest(scenario: dict) -> tuple[float, str]:
    with open(FOLDER / scenario["file"]) as file:
        table = np.array(list(csv.reader(file))[1:], dtype=float)
    table = table[table[:, -1] >= 1e-3 * table[:, -1].sum()]
    cells = tuple(table[:, :-3].astype(int).T)
    extrapolated = dadi.Numerics.make_extrap_log_func(spectrum)

    def run(points: int) -> tuple[float, float]:
        start = time.perf_counter()
        result = extrapolated(scenario, scenario["sample"], [points, points + 10, points + 20])
        return time.perf_counter() - start, np.abs(result.data[cells] / table[:, -1] - 1).max()

    best = (np.inf, "")
    closest = (np.inf, np.inf, "")
    for points in GRIDS if len(cells) == 1 else GRIDS[:5]:
        for step in TIME_STEPS:
            dadi.Integration.timescale_factor = step
            seconds, error = run(points)
            closest = min(closest, (error, seconds, f"grid {points}+; {error:.1%} off"))
            if error <= 0.005 and seconds < 2 * best[0]:
                seconds = min(seconds, run(points)[0], run(points)[0])
                best = min(best, (seconds, f"grid {points}+; step {step:g}"))
            if error <= 0.005 or seconds > best[0] or step <= scenario["dadi"]["timescale_factor"]:
                break
    return best if best[1] else closest[1:]


logging.disable(logging.WARNING)
print("id,seconds,settings")
for entry in json.loads((FOLDER / "scenarios.json").read_text()):
    if not any(entry["s"]):
        print(entry["id"], *fastest(entry), sep=",")
