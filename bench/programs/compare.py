"""Runs the programs in kiln and in each peer that is installed, and reports the ratios.

Compiling takes most of the time, so the first calls are made side by side, in many processes with empty
caches. The steady calls follow one at a time, while all other processes wait for a request or are stopped.
A peer's result counts only if its samples agree with kiln's, which are checked against a reference.
"""

import argparse
import contextlib
import importlib.util
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from pathlib import Path
from typing import Any

from report import SIZES, Cell, write_reports

# Each library's share of the processes, by how long it compiles.
GPU_SHARES = {"kiln": 0.125, "cupy": 0.19, "torch": 0.5, "jax": 0.19}
CPU_SHARES = {"kiln": 0.25, "numpy": 0.07, "torch": 0.56, "jax": 0.125}
# Of the time allowed: when the last first call may start, and when those still running are stopped.
LAST_START, LAST_END = 0.52, 0.64
SECONDS_FOR_STEADY_CALLS = 20.0
PEER_TOLERANCE = 2e-3  # some add up floats one by one


class Worker:
    """A process of one library, which is started again if it dies."""

    def __init__(self, command: list[str], env: dict[str, str], log: Path) -> None:
        self.command, self.env, self.log = command, env, log
        self.process: subprocess.Popen[str] | None = None
        self.cells: list[Cell] = []
        self.prepared: list[Cell] = []
        self.stopped = self.dismissed = False

    def send_signal(self, number: int) -> None:
        """To the process and the compilers that it has started."""
        if process := self.process:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, number)

    def end(self) -> None:
        self.send_signal(signal.SIGKILL)
        self.process, self.prepared = None, []

    def ask(self, verb: str, cell: Cell, deadline: float) -> Any:
        """The answer, or None with the reason in the cell."""
        if self.dismissed or time.monotonic() >= deadline:
            cell.problem = cell.problem or "out of time"
            return None
        if not self.process:
            with self.log.open("a") as log:
                self.process = subprocess.Popen(
                    self.command,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=log,
                    env=self.env,
                    text=True,
                    start_new_session=True,
                )
        requests, answers = self.process.stdin, self.process.stdout
        assert requests and answers
        watchdog = threading.Timer(deadline - time.monotonic(), self.end)
        watchdog.start()
        with contextlib.suppress(BrokenPipeError):
            request = f"{verb} {cell.program} {cell.size} {cell.extents}\n"
            os.write(requests.fileno(), request.encode())
        try:
            line = answers.readline()
        finally:
            watchdog.cancel()
        if not line:
            self.end()
            last_words = self.log.read_text(errors="replace").strip().split("\n")[-1]
            late = time.monotonic() >= deadline
            line = "out of time" if late else f"the process died: {last_words[:200]}"
        try:
            answer, cell.problem = json.loads(line), ""
        except ValueError:
            answer, cell.problem = None, line.strip()
        return answer

    def prepare(self, cell: Cell, deadline: float) -> bool:
        ready = self.ask("first", cell, deadline) is not None
        if ready:
            self.prepared.append(cell)
        return ready

    def take_work(self, queue: deque[Cell], cutoff: float, deadline: float) -> None:
        with contextlib.suppress(IndexError):
            while time.monotonic() < cutoff:
                cell = queue.popleft()
                self.cells.append(cell)
                self.prepare(cell, deadline)
                cell.first_call_counts = not self.stopped

    def measure(self, cell: Cell, deadline: float) -> None:
        if cell not in self.prepared:
            cell.first_call_counts = False  # the caches may no longer be empty
            if not self.prepare(cell, deadline):
                return
        limit = min(deadline, time.monotonic() + SECONDS_FOR_STEADY_CALLS)
        answer = self.ask("steady", cell, limit)
        cell.answers = [answer] if isinstance(answer, dict) else answer or []


def environment(cache: Path, worker: int) -> dict[str, str]:
    return {
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
        # Idle threads must not spin for long while other processes compile.
        "GOMP_SPINCOUNT": "10000",
        **os.environ,
        "CUPY_CACHE_DIR": str(cache / f"cupy{worker}"),
        "TORCHINDUCTOR_CACHE_DIR": str(cache / "inductor"),
        "TRITON_CACHE_DIR": str(cache / "triton"),
        "JAX_ENABLE_COMPILATION_CACHE": "false",
        "CUDA_CACHE_PATH": str(cache / "driver"),
    }


def run_all(
    workers: list[tuple[str, Worker]], cells: list[Cell], seconds: float, alone: bool
) -> None:
    start = time.monotonic()
    cutoff, deadline = start + seconds * LAST_START, start + seconds
    queues = {
        library: deque(cell for cell in cells if cell.library == library)
        for library, _ in workers
    }
    threads = {}
    for library, worker in workers:
        threads[worker] = threading.Thread(
            target=worker.take_work,
            args=(queues[library], cutoff, deadline),
            daemon=True,
        )
        threads[worker].start()
        if alone:
            threads[worker].join()
    for thread in threads.values():
        thread.join(max(0, start + seconds * LAST_END - time.monotonic()))
    late = [worker for worker, thread in threads.items() if thread.is_alive()]
    for worker in late:
        worker.stopped = True
        worker.send_signal(signal.SIGSTOP)
        for cell in worker.cells[-1:]:
            print(
                f"Put off: {cell.library} {cell.program} {cell.size}", file=sys.stderr
            )
    print(f"First calls took {time.monotonic() - start:.0f} s", file=sys.stderr)

    def measure_prepared(group: list[Worker]) -> None:
        for cell in cells:
            for worker in group:
                if cell in worker.cells and not cell.problem:
                    worker.measure(cell, deadline)

    measure_prepared([worker for worker in threads if worker not in late])
    for worker in late:
        worker.send_signal(signal.SIGCONT)
    for worker in late:
        threads[worker].join()
    measure_prepared(late)
    # With the time that is left: what was not reached, or may have failed for want of memory.
    for cell in cells:
        if not cell.answers and not cell.problem.startswith("NotImplementedError"):
            worker = next(w for library, w in workers if library == cell.library)
            worker.prepared = []
            worker.measure(cell, deadline)
    print(f"All calls took {time.monotonic() - start:.0f} s", file=sys.stderr)


def difference(ours: list[dict[str, Any]], theirs: list[dict[str, Any]]) -> float:
    if [output["length"] for output in ours] != [output["length"] for output in theirs]:
        return float("inf")
    errors = [
        sum(abs(a - b) for a, b in zip(our["values"], their["values"]))
        / (sum(abs(a) for a in our["values"]) or 1)
        for our, their in zip(ours, theirs)
    ]
    return sum(errors)  # which keeps a NaN


def choose_answers(cells: list[Cell]) -> None:
    """Gives each cell the fastest of its answers that agree with kiln's."""
    kiln = {(c.program, c.size): c.answers for c in cells if c.library == "kiln"}
    for cell in cells:
        right = cell.answers
        for ours in kiln[cell.program, cell.size]:
            tolerance = max(2 * ours["tolerance"], PEER_TOLERANCE)
            errors = [difference(ours["samples"], a["samples"]) for a in cell.answers]
            right = [a for a, error in zip(cell.answers, errors) if error <= tolerance]
            if errors and not right:
                cell.problem = f"differs from kiln by {min(errors):.2g}"
        if right:
            best = min(right, key=lambda answer: answer["steady_ms"])
            cell.figures = {
                key: best[key] for key in best.keys() - {"samples", "tolerance"}
            }
            if not cell.first_call_counts:
                del cell.figures["first_ms"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("binary", help="the path of bench/programs in the build folder")
    add("names", nargs="*", help="programs, sizes or peers (default: all of each)")
    add("--device", help="cpu, cuda or cuda:N (default: the best)")
    add("--out", type=Path, default=Path("."), help="the folder for the reports")
    add("--seconds", type=float, default=3600, help="then report what there is")
    add(
        "--jobs",
        type=int,
        default=min(16, len(os.sched_getaffinity(0))),
        help="processes side by side; 1 gives undisturbed first calls",
    )
    return parser.parse_intermixed_args()


def main() -> int:
    options = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    binary = [str(Path(options.binary).resolve())]
    binary += ["--device", options.device] if options.device else []
    listing = subprocess.run(
        [*binary, "--list"], stdout=subprocess.PIPE, text=True, check=False
    )
    if listing.returncode:
        return 1
    device, model, *lines = listing.stdout.splitlines()
    extents = {tuple(line.split()[:2]): line.split(maxsplit=2)[2] for line in lines}
    shares = CPU_SHARES if device == "cpu" else GPU_SHARES
    programs = list(dict.fromkeys(program for program, _ in extents))
    if unknown := set(options.names) - {*programs, *SIZES, *shares}:
        sys.exit(f"no program, size or peer on {device}: {', '.join(sorted(unknown))}")

    def chosen(names: list[str]) -> list[str]:
        return [name for name in names if name in options.names] or names

    libraries = ["kiln"]
    for peer in chosen(list(shares)):
        if peer != "kiln" and importlib.util.find_spec(peer):
            libraries.append(peer)
        elif peer != "kiln":
            print(f"{peer} is not installed, so it is left out", file=sys.stderr)
    cells = [
        Cell(library, program, size, extents[program, size])
        for size in chosen(SIZES)
        for program in chosen(programs)
        for library in libraries
    ]

    options.out.mkdir(parents=True, exist_ok=True)
    stem = options.out / f"programs-{device.split(':')[0]}"
    script = str(Path(__file__).with_name("worker.py"))
    workers: list[tuple[str, Worker]] = []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        cache = Path(folder)
        for library in libraries:
            peer_command = [sys.executable, script, library, device]
            command = [*binary, "--serve"] if library == "kiln" else peer_command
            for k in range(max(1, round(shares[library] * options.jobs))):
                log = cache / f"{library}{k}.log"
                workers.append((library, Worker(command, environment(cache, k), log)))
        try:
            run_all(workers, cells, options.seconds, options.jobs == 1)
        except KeyboardInterrupt:
            print("Interrupted: reporting what there is", file=sys.stderr)
        finally:
            for _, worker in workers:
                worker.dismissed = True
                worker.end()
        logs = [log.read_text(errors="replace") for log in sorted(cache.glob("*.log"))]
        stem.with_suffix(".log").write_text("".join(logs))

    choose_answers(cells)
    print(write_reports(stem, model, cells, len(workers) if options.jobs > 1 else 1))
    return 0 if all(cell.figures for cell in cells if cell.library == "kiln") else 1


if __name__ == "__main__":
    sys.exit(main())
