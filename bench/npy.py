"""Loads and saves 256 MiB .npy files, with kiln on the CPU and with NumPy, in a temporary folder.

KILN_LIBRARY=build/libkiln.so PYTHONPATH=examples/python python3 bench/npy.py

Both end with a row-major array in the host's byte order, and kiln has a new device each time, so
that neither reuses memory.
"""

import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import kiln
import numpy as np


def compare(name: str, ours: Callable[[], Any], theirs: Callable[[], Any]) -> None:
    best = [float("inf")] * 2
    for turn in range(14):
        start = time.perf_counter()
        (ours, theirs)[turn % 2]()
        best[turn % 2] = min(best[turn % 2], time.perf_counter() - start)
    print(f"{name:<20} kiln {best[0] * 1e3:7.1f} ms   NumPy {best[1] * 1e3:7.1f} ms")


def load_with_kiln(path: str) -> Any:
    return kiln.Device("cpu").load(path)


def load_with_numpy(path: str) -> Any:
    return np.ascontiguousarray(np.load(path), np.float32)


def save_anew(save: Callable[[str], None], path: str) -> None:
    os.remove(path)
    save(path)


def main() -> None:
    values = np.random.default_rng(1).random((8192, 8192), np.float32)
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/a.npy"
        for name, stored in [
            ("", values),
            (", big-endian", values.astype(">f4")),
            (", Fortran order", values.T),
        ]:
            np.save(path, stored)
            compare(
                f"load{name}",
                partial(load_with_kiln, path),
                partial(load_with_numpy, path),
            )
        array = kiln.Device("cpu").from_dlpack(values)
        compare(
            "save over a file",
            partial(array.save, path),
            partial(np.save, path, values),
        )
        compare(
            "save a new file",
            partial(save_anew, array.save, path),
            partial(save_anew, partial(np.save, arr=values), path),
        )


if __name__ == "__main__":
    main()
