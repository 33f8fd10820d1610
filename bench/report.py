"""The figures of a run, as JSON and as Markdown tables."""

from __future__ import annotations

import json
import platform
import re
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Any

import numpy as np

from fastclust._kernels import VARIANT

from .cases import BASELINE, OURS, Case, Peer
from .measure import LONG_SECONDS, Measurement

Row = dict[str, Any]

# Whatever its target, a call quicker than this need only stay within so many seconds, or times, of its peer.
QUICK_CALL = 1e-3
QUICK_SLACK, QUICK_FACTOR = 50e-6, 2
NO_BLAS = "not recorded"


class Report:
    def __init__(self, threads: int, full: bool) -> None:
        self.threads, self.full = threads, full
        self.rows: dict[str, Row] = {}
        self.lines: dict[str, list[dict[str, str]]] = {}  # of tables that are no contests
        self.scores: dict[str, np.ndarray] = {}  # ours, for each case
        self.absent: set[str] = set()
        self._packages = {"numpy"}
        self._blas: set[str] = set()

    def add(self, case: Case, contender: Peer, found: Measurement) -> Row:
        title = case.title(self.full)
        at_full_size = case.size(self.full) == case.rows
        blank = {
            "case": title,
            "table": case.table + " sweep" * case.sweep,
            "headline": case.headline,
            "target": case.target if at_full_size else None,
            "most_memory": case.most_memory if at_full_size else None,
            "shows_cost": case.agree == "lower",
            "calls": case.calls,
            "wrong": False,
            "contenders": {},
        }
        row = self.rows.setdefault(title, blank)
        row["contenders"][contender.name] = {
            "seconds": found.seconds,
            "rounds": len(found.rounds),
            "memory": found.memory,
            "score": float(found.score) if found.score.ndim == 0 else None,
            "approximate": contender.approximate,
            "sets_target": contender.sets_target,
            "blas": found.blas,
        }
        if contender.name == OURS:
            self.scores[title] = found.score
        self._packages.add(contender.module.partition(".")[0])
        self._blas.update(found.blas)
        return row

    def write(self, path: Path) -> str:
        """Write the JSON file and a Markdown file beside it, and return the Markdown."""
        rows = [row for row in self.rows.values() if OURS in row["contenders"]]
        method = self._method()
        names = dict.fromkeys(row["table"] for row in rows)
        tables = [f"## {name}\n\n{table([row for row in rows if row['table'] == name])}" for name in names]
        tables += [f"## {name}\n\n{markdown(lines)}" for name, lines in self.lines.items()]
        text = "\n\n".join([*tables, method]) + "\n"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"method": method, "rows": rows, "lines": self.lines}, indent=1) + "\n")
        path.with_suffix(".md").write_text(text)
        return text

    def _method(self) -> str:
        owners = packages_distributions()
        projects = sorted({owners[package][0] for package in self._packages - {OURS} if package in owners})
        lines = [
            f"{_processor()}, {self.threads} threads, {VARIANT} kernels, Python {platform.python_version()}.",
            f"Versions: {', '.join(f'{project} {version(project)}' for project in projects)}.",
            f"BLAS: {', '.join(sorted(self._blas)) or NO_BLAS}.",
            "Times are the best of three after a small warm-up, or the median over the same seeds for all.",
            f'"once" marks a call that took over {LONG_SECONDS:g} s and so ran once after the warm-up.',
            "Memory is the peak above what the process held before the call.",
        ]
        if not self.full:
            lines.append("A case without a target ran at a reduced size; --full runs the full sizes.")
        if self.absent:
            lines.append(f"Skipped, since not installed: {', '.join(sorted(self.absent))}.")
        return "\n".join(lines)


def fastest_peer(row: Row, for_target: bool = False) -> str | None:
    runs = row["contenders"]
    peers = [name for name in runs if name not in (OURS, BASELINE)]
    peers = [name for name in peers if runs[name]["sets_target"] or not for_target]
    return min(peers, key=lambda name: runs[name]["seconds"], default=None)


def ratio(row: Row, for_target: bool = False) -> float | None:
    peer = fastest_peer(row, for_target)
    return peer and row["contenders"][peer]["seconds"] / row["contenders"][OURS]["seconds"]


def misses_target(row: Row) -> bool:
    lead = ratio(row, for_target=True)
    if not (lead and row["target"]):
        return False
    ours = row["contenders"][OURS]["seconds"] / row["calls"]
    if ours < QUICK_CALL:
        return ours > max(ours * lead + QUICK_SLACK, QUICK_FACTOR * ours * lead)
    return lead < row["target"]


def table(rows: list[Row], columns: tuple[str, ...] | None = None) -> str:
    """A Markdown table with these columns, or with all that some row fills."""
    return markdown([_cells(row) for row in rows], columns)


def markdown(lines: list[dict[str, str]], columns: tuple[str, ...] | None = None) -> str:
    columns = columns or tuple(column for column in lines[0] if any(line[column] for line in lines))
    widths = {column: max(len(column), *(len(line[column]) for line in lines)) for column in columns}
    head = [{column: column for column in columns}, {column: "-" * widths[column] for column in columns}]
    return "\n".join(
        "| " + " | ".join(line[column].ljust(widths[column]) for column in columns) + " |"
        for line in head + lines
    )


def _cells(row: Row) -> dict[str, str]:
    ours, peer, lead = row["contenders"][OURS], fastest_peer(row), ratio(row)
    theirs, baseline = row["contenders"].get(peer), row["contenders"].get(BASELINE)
    memory = _size(ours["memory"])
    if memory and row["most_memory"]:
        memory += (
            f" ({'over' if ours['memory'] > row['most_memory'] else 'limit'} {_size(row['most_memory'])})"
        )
    return {
        "case": row["case"] + (" (FAILED ITS CHECK)" if row["wrong"] else ""),
        OURS: _duration(ours["seconds"]) + " (once)" * (ours["rounds"] == 1),
        "of the baseline's time": f"{ours['seconds'] / baseline['seconds']:.2f}" if baseline else "",
        "fastest peer": _label(peer, theirs) if theirs else "",
        "its time": _duration(theirs["seconds"]) if theirs else "",
        "its cost": _excess(theirs, ours) if theirs and row["shows_cost"] else "",
        "ratio": f"{digits(lead)}x" if lead else "",
        "target": _target(row),
        "memory": memory,
        "its memory": _size(theirs["memory"]) if theirs else "",
    }


def _target(row: Row) -> str:
    peer = fastest_peer(row, for_target=True)
    if not (peer and row["target"]):
        return ""
    quick = row["contenders"][OURS]["seconds"] / row["calls"] < QUICK_CALL
    text = "near" if quick else f"{row['target']:.2g}x" if row["target"] < 10 else f"{row['target']:g}x"
    if peer != fastest_peer(row):
        text += f" {peer} (is {digits(ratio(row, for_target=True))}x)"
    return text + " missed" * misses_target(row)


def _label(name: str, run: Row) -> str:
    marks = ["approximate"] * run["approximate"] + ["once"] * (run["rounds"] == 1)
    return f"{name} ({', '.join(marks)})" if marks else name


def _excess(run: Row, ours: Row) -> str:
    return f"{run['score'] / ours['score'] - 1:+.2%}" if ours["score"] else ""


def digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 9.95 else f"{value:.1f}" if value >= 1 else f"{value:.2f}"


def _duration(seconds: float) -> str:
    unit, size = ("s", 1) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{digits(seconds / size)} {unit}"


def _size(size: float | None) -> str:
    if size is None:
        return ""
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{max(size, 0) / 1e6:.0f} MB"


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    model = info.exists() and re.search(r"model name\s*: (.*)", info.read_text())
    return model[1] if model else platform.machine()
