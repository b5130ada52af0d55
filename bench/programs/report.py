"""Writes compare.py's results as JSON, as Markdown tables and as a chart.

usage: report.py RESULTS.json    writes the tables and the chart again, beside that file
"""

import json
import math
import statistics
import sys
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import Any

SIZES = ["full", "odd", "small"]
NAMES = {
    "kiln": "kiln",
    "numpy": "NumPy",
    "cupy": "CuPy",
    "torch": "torch.compile",
    "jax": "JAX",
}
# Reported apart from the twelve for which targets were set.
FURTHER = {"monte_carlo", "pagerank", "diffusion_3d", "life", "softmax", "column_stats"}


@dataclass(eq=False)
class Cell:
    """One program at one size in one library."""

    library: str
    program: str
    size: str
    extents: str
    figures: dict[str, float] = field(default_factory=dict)
    problem: str = ""
    answers: list[dict[str, Any]] = field(default_factory=list)
    first_call_counts: bool = True


Row = dict[str, Cell]  # by library


def rows_of(cells: list[Cell], size: str) -> dict[str, Row]:
    rows: dict[str, Row] = {}
    for cell in sorted(cells, key=lambda cell: cell.program in FURTHER):
        if cell.size == size:
            rows.setdefault(cell.program, {})[cell.library] = cell
    return rows


def ratios_of(rows: dict[str, Row]) -> dict[str, tuple[float, str]]:
    """The best peer's time over kiln's, and that peer's name."""
    ratios = {}
    for program, row in rows.items():
        times = {name: c.figures["steady_ms"] for name, c in row.items() if c.figures}
        ours = times.pop("kiln", None)
        if ours and times:
            best = min(times, key=times.__getitem__)
            ratios[program] = times[best] / ours, NAMES[best]
    return ratios


def figure(cell: Cell, key: str) -> str:
    value = cell.figures.get(key)
    if value is None:
        return "-"
    return f"{value:.0f}" if value >= 100 or key != "steady_ms" else f"{value:.3g}"


def table(lines: list[list[str]]) -> str:
    widths = [max(4, *map(len, column)) for column in zip(*lines)]
    rule = ["-" * widths[0]] + ["-" * (width - 1) + ":" for width in widths[1:]]
    padded = [
        [line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]
        for line in [lines[0], rule, *lines[1:]]
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in padded)


def means(ratios: dict[str, tuple[float, str]]) -> str:
    groups = {
        "the first": [r for name, (r, _) in ratios.items() if name not in FURTHER],
        "the further": [r for name, (r, _) in ratios.items() if name in FURTHER],
        "all": [r for r, _ in ratios.values()],
    }
    parts = [
        f"{statistics.geometric_mean(group):.2f}× over {label} {len(group)}"
        for label, group in groups.items()
        if group
    ]
    return f"Geometric mean: {', '.join(parts)}." if parts else "No peer to compare."


def steady_table(rows: dict[str, Row]) -> str:
    libraries, ratios = next(iter(rows.values())), ratios_of(rows)
    counts = ["launches", "compiles", "extra_mib"]
    head = ["program", *map(NAMES.__getitem__, libraries), "best peer / kiln"]
    lines = [[*head, "kiln's launches", "compiles", "extra MiB"]]
    for program, row in rows.items():
        ratio = f"{ratios[program][0]:.2f}×" if program in ratios else "-"
        times = [figure(cell, "steady_ms") for cell in row.values()]
        lines.append(
            [program, *times, ratio, *(figure(row["kiln"], c) for c in counts)]
        )
    return f"{table(lines)}\n\n{means(ratios)}"


def first_call_table(rows: dict[str, Row]) -> str:
    libraries = next(iter(rows.values()))
    lines = [["program", *map(NAMES.__getitem__, libraries)]]
    for program, row in rows.items():
        lines.append([program, *(figure(cell, "first_ms") for cell in row.values())])
    totals = [
        sum(row[library].figures.get("first_ms", 0) for row in rows.values())
        for library in libraries
    ]
    return table([*lines, ["sum of those shown", *(f"{t:.0f}" for t in totals)]])


def markdown(model: str, cells: list[Cell], processes: int) -> str:
    sizes = [size for size in SIZES if rows_of(cells, size)]
    parts = [f"# Whole programs on {model}"]
    for size in sizes:
        parts += [
            f"## Steady calls, {size} size, ms",
            steady_table(rows_of(cells, size)),
        ]
    parts.append(f"## First calls on an empty cache, {sizes[0]} size, ms")
    if processes > 1:
        parts.append(f"Taken side by side in {processes} processes, which slows them.")
    parts.append(first_call_table(rows_of(cells, sizes[0])))
    missing: dict[tuple[str, str], list[str]] = {}
    for cell in cells:
        if not cell.figures:
            place = f"{cell.program} ({cell.size})"
            missing.setdefault((cell.library, cell.problem or "not timed"), []).append(
                place
            )
    notes = [
        f"- {NAMES[library]}, {', '.join(places)}: {problem}"
        for (library, problem), places in missing.items()
    ]
    if notes:
        parts += ["## Missing figures", "\n".join(notes)]
    return "\n\n".join(parts) + "\n"


def chart(model: str, ratios: dict[str, tuple[float, str]]) -> str:
    """A bar for each program, from 1× on a logarithmic scale, so that a loss points left."""
    width, left, right, top, pitch = 760, 130, 170, 64, 22
    bottom = top + pitch * len(ratios)
    powers = [math.log2(ratio) for ratio, _ in ratios.values()]
    low, high = math.floor(min(0, *powers)), math.ceil(max(1, *powers))

    def x_of(ratio: float) -> int:
        share = (math.log2(ratio) - low) / (high - low)
        return round(left + share * (width - left - right))

    def text(x: int, y: int, words: str, anchor: str = "start") -> str:
        return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'

    title = f"kiln's speed over the best peer of each program, on {model}"
    shapes = [
        '<rect width="100%" height="100%" fill="white"/>',
        f'<g font-weight="bold">{text(16, 24, title)}</g>',
        text(16, 44, means(ratios)),
    ]
    for power in range(low, high + 1):
        x, colour = x_of(2**power), "#ddd" if power else "#555"
        shapes.append(f'<path d="M{x} {top - 4}V{bottom}" stroke="{colour}"/>')
        label = f"{2**power}×" if power >= 0 else f"1/{2**-power}×"
        shapes.append(text(x, bottom + 16, label, "middle"))
    ranked = sorted(ratios.items(), key=lambda item: item[1], reverse=True)
    for place, (program, (ratio, peer)) in enumerate(ranked):
        y, (start, end) = top + place * pitch, sorted([x_of(1), x_of(ratio)])
        colour = "#2b6cb0" if ratio >= 1 else "#c05621"
        shapes += [
            text(left - 10, y + 12, program, "end"),
            f'<rect x="{start}" y="{y}" width="{end - start}" height="16" fill="{colour}"/>',
            text(end + 6, y + 12, f"{ratio:.2f}× {peer}"),
        ]
    frame = (
        f'width="{width}" height="{bottom + 28}" viewBox="0 0 {width} {bottom + 28}"'
    )
    style = 'font-family="sans-serif" font-size="13" fill="#222"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {frame} {style}>'
    return "\n".join([opening, *shapes, "</svg>\n"])


def write_reports(stem: Path, model: str, cells: list[Cell], processes: int) -> str:
    """Writes the three files, and returns the Markdown."""
    kept = ["library", "program", "size", "extents", "figures", "problem"]
    records = [{key: getattr(cell, key) for key in kept} for cell in cells]
    data = {"model": model, "processes": processes, "cells": records}
    stem.with_suffix(".json").write_text(json.dumps(data, indent=1, sort_keys=True))
    tables = markdown(model, cells, processes)
    stem.with_suffix(".md").write_text(tables, encoding="utf-8")
    if ratios := ratios_of(rows_of(cells, cells[0].size)):
        stem.with_suffix(".svg").write_text(chart(model, ratios), encoding="utf-8")
    return tables


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    path = Path(sys.argv[1])
    saved = json.loads(path.read_text())
    saved_cells = [Cell(**record) for record in saved["cells"]]
    print(write_reports(path, saved["model"], saved_cells, saved["processes"]))
