"""Runs the cpu_arrays benchmark, and times the same operations in NumPy beside it.

Usage: cpu_arrays.py BUILD/bench/cpu_arrays [PATTERN...]
"""

import math
import re
import subprocess
import sys
import time
from collections.abc import Callable
from functools import cache

import numpy as np

Operation = Callable[[], object]


@cache
def vectors(n: int) -> tuple[np.ndarray, ...]:
    random = np.random.default_rng(1)
    x, y = random.random((2, n), dtype=np.float32) - np.float32(0.5)
    segments = np.arange(n // 50)
    return (
        x,
        y,
        random.integers(0, n, n, dtype=np.int32),
        segments * 50 + segments**2 % 47,
    )


def laplace(m: np.ndarray) -> np.ndarray:
    p = np.pad(m, 1, mode="edge")
    return p[:-2, 1:-1] + p[2:, 1:-1] + p[1:-1, :-2] + p[1:-1, 2:] - 4 * m


def pull(x: np.ndarray, mass: np.ndarray) -> np.ndarray:
    gap = x - x[:, None]
    return (gap / (gap * gap + np.float32(0.01)) ** 2) @ mass


def operations(n: int, layout: str) -> dict[str, Operation]:
    """NumPy has no form of the operations that are left out."""
    x, y, places, starts = vectors(n)
    side = math.isqrt(n)
    columns = {"3xN": n // 3, "Nx3": 3, "Nx7": 7}.get(layout, side)
    rows = n // columns
    m = x[: rows * columns].reshape(rows, columns)
    random = np.random.Generator(np.random.Philox(7))
    return {
        "map": lambda: 2 * x + y,
        "dot": lambda: x @ y,
        "strided": lambda: x[::2] + y[1::2],
        "reverse": lambda: x[::-1].copy(),
        "gather": lambda: x.take(places),
        "broadcast": lambda: m - y[:columns],
        "roll": lambda: np.roll(m, columns // 3, 1),
        "concatenate": lambda: np.concatenate((x, y)),
        "transpose": lambda: m.T.copy(),
        "stencil": lambda: laplace(m),
        "random": lambda: random.random(n, dtype=np.float32),
        "sum_columns": lambda: m.sum(0),
        "sum_rows": lambda: m.sum(1),
        "max": x.max,
        "max_rows": lambda: m.max(1),
        "argmax": x.argmax,
        "statistics": lambda: (x.mean(), x.var(), x.min(), x.max(), x.argmax()),
        "all_pairs": lambda: pull(x[:side], y[:side]),
        "scan": x.cumsum,
        "scan_rows": lambda: m.cumsum(1),
        "scan_columns": lambda: m.cumsum(0),
        "fold_segments": lambda: np.add.reduceat(x, starts),
        "histogram": lambda: np.bincount(
            ((x + 0.5) * 256).astype(np.intp), minlength=256
        ),
        "scatter": lambda: np.add.at(np.zeros_like(x), places, x),
        "filter": lambda: x.compress(x > 0),
        "expand": lambda: x.compress(x > 0).repeat(2),
        "sort": lambda: np.sort(x),
        "argsort": lambda: np.argsort(x, kind="stable"),
    }


def best_seconds(operation: Operation) -> float:
    best, spent = math.inf, 0.0
    while spent < 0.02:
        start = time.perf_counter()
        operation()
        seconds = time.perf_counter() - start
        best, spent = min(best, seconds), spent + seconds
    return best


def main() -> int:
    run = subprocess.run(sys.argv[1:], stdout=subprocess.PIPE, text=True, check=False)
    header, *lines = run.stdout.splitlines()
    print(f"{header} {'NumPy us':>10} {'ratio':>7}")
    for line in lines:
        name, elements, ours = line.split()[:3]
        layout = name[-3:]
        operation = operations(int(elements), layout).get(re.sub("_.x.$", "", name))
        if operation:
            theirs = best_seconds(operation) * 1e6
            line += f" {theirs:10.1f} {float(ours) / theirs:7.2f}"
        print(line, flush=True)
    return run.returncode


if __name__ == "__main__":
    sys.exit(main())
