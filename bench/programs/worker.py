"""Runs one peer's programs for compare.py. usage: worker.py LIBRARY DEVICE

A request is a line: "first" or "steady", a program, a size's name and its extents. The answer is a line of
JSON, or of why there is none. `programs --serve` does the same for kiln.
"""

import json
import os
import statistics
import sys
import time
import traceback
from dataclasses import dataclass
from typing import Any

import numpy as np
import peers
from libraries import LIBRARIES, Function, Library, X

# As in programs.h and main.c.
SAMPLES, MIN_RUNS, MAX_RUNS = 64, 3, 101
SECONDS_TO_TIME, SECONDS_AT_MOST = 0.05, 0.4


@dataclass
class Prepared:
    case: peers.Case
    first_ms: dict[Function, float]  # of the ways that work
    inputs: peers.Arrays | None  # on a GPU they are made again, to save its memory


def take_samples(lib: Library, result: Any) -> list[dict[str, Any]]:
    samples = []
    for output in result if isinstance(result, tuple) else (result,):
        flat = output.reshape(-1)
        length = len(flat)
        if length > SAMPLES:
            positions = [k * k * 2654435761 % length for k in range(SAMPLES)]
            positions[1] = length - 1
            flat = flat[lib.put(np.array(positions, np.int32))]
        samples.append({"length": length, "values": flat.tolist()})
    return samples


def run_once(lib: Library, run: Function, inputs: peers.Arrays) -> tuple[float, Any]:
    start = time.perf_counter()
    result = run(*inputs)
    lib.wait(result)
    return (time.perf_counter() - start) * 1e3, result


def first_calls(lib: Library, case: peers.Case) -> Prepared:
    inputs = case.make_inputs()
    lib.wait(inputs)
    first_ms = {}
    for way in case.ways:
        try:
            first_ms[way], result = run_once(lib, way, inputs)
            take_samples(lib, result)  # this may compile too
            del result
        except Exception:
            if way is case.ways[-1] and not first_ms:
                raise
            traceback.print_exc()
    return Prepared(case, first_ms, None if lib.on_gpu else inputs)


def steady_calls(lib: Library, run: Function, inputs: peers.Arrays) -> dict[str, Any]:
    times: list[float] = []
    start = time.perf_counter()
    while True:
        milliseconds, result = run_once(lib, run, inputs)
        times.append(milliseconds)
        limit = SECONDS_AT_MOST if len(times) < MIN_RUNS else SECONDS_TO_TIME
        if len(times) == MAX_RUNS or time.perf_counter() - start > limit:
            break
        del result  # so that the next run can have its memory
    samples = take_samples(lib, result)
    return {"steady_ms": statistics.median_low(times), "samples": samples}


def time_each_way(lib: Library, prepared: Prepared) -> list[dict[str, Any]]:
    inputs = prepared.inputs or prepared.case.make_inputs()
    lib.wait(inputs)
    answers = []
    for way, first_ms in prepared.first_ms.items():
        if lib.on_gpu:
            run_once(lib, way, inputs)  # fills the memory pool again
        answers.append({"first_ms": first_ms, **steady_calls(lib, way, inputs)})
        try:
            if prepared.case.many_launches and (replay := lib.replayed(way, inputs)):
                timed = steady_calls(lib, replay, inputs)
                answers.append({"first_ms": first_ms, "replayed": True, **timed})
        except RuntimeError:
            traceback.print_exc()
    return answers


def open_library(name: str, device: str) -> Library:
    lib = LIBRARIES[name](None if device == "cpu" else int(device.split(":")[1]))
    # The library's own start-up stays out of the first calls.
    lib.wait(lib.jit(lambda a: a * 3 + 1)(lib.stream(X, 64)))
    return lib


def main() -> None:
    # Whatever the libraries print goes to the log, and not among the answers.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    lib = open_library(*sys.argv[1:])
    prepared = {}
    for line in sys.stdin:
        verb, name, size, *extents = line.split()
        try:
            if verb == "first":
                case = getattr(peers, name)(lib, *(int(e) for e in extents if e != "0"))
                prepared[name, size] = first_calls(lib, case)
                answer = "{}"
            else:
                answer = json.dumps(time_each_way(lib, prepared.pop((name, size))))
        except Exception as error:  # noqa: BLE001 - any failure of a peer costs just this cell
            traceback.print_exc()
            answer = " ".join(f"{type(error).__name__}: {error}".split())[:200]
        # After a fault on the GPU these raise, and compare.py starts a new process.
        lib.wait(())
        lib.free_cached_memory()
        print(answer, file=answers, flush=True)


if __name__ == "__main__":
    main()
