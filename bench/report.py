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

from .cases import OURS, Case, Peer
from .measure import LONG_SECONDS, OUR_LONG_SECONDS, Measurement

Row = dict[str, Any]


class Report:
    def __init__(self, threads: int, full: bool) -> None:
        self.threads, self.full = threads, full
        self.rows: dict[str, Row] = {}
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
            "rival": contender.rival,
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
        text = "\n\n".join([*tables, method]) + "\n"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({"method": method, "variant": VARIANT, "rows": rows}, indent=1) + "\n")
        path.with_suffix(".md").write_text(text)
        return text

    def _method(self) -> str:
        owners = packages_distributions()
        projects = sorted({owners[package][0] for package in self._packages - {OURS} if package in owners})
        lines = [
            f"{_processor()}, {self.threads} threads, {VARIANT} kernels, Python {platform.python_version()}.",
            f"Versions: {', '.join(f'{project} {version(project)}' for project in projects)}.",
            f"BLAS: {', '.join(sorted(self._blas)) or 'not recorded'}.",
            "Times are the best of three after a small warm-up, or the median where a case has seeds.",
            f'"once" marks a peer that took over {LONG_SECONDS:g} s and so ran once after the warm-up.',
            f"So did calls of ours that took over {OUR_LONG_SECONDS:g} s.",
            "Memory is the peak above what the process held before the call.",
        ]
        if not self.full:
            lines.append("A case without a target ran at a reduced size; --full runs the full sizes.")
        if self.absent:
            lines.append(f"Skipped, since not installed: {', '.join(sorted(self.absent))}.")
        return "\n".join(lines)


def fastest_rival(row: Row) -> str | None:
    rivals = {name: run for name, run in row["contenders"].items() if name != OURS and run["rival"]}
    return min(rivals, key=lambda name: rivals[name]["seconds"], default=None)


def ratio(row: Row) -> float | None:
    rival = fastest_rival(row)
    return rival and row["contenders"][rival]["seconds"] / row["contenders"][OURS]["seconds"]


def table(rows: list[Row], columns: tuple[str, ...] | None = None) -> str:
    """A Markdown table with these columns, or with all that some row fills."""
    return markdown([_cells(row) for row in rows], columns)


def contenders_table(rows: list[Row]) -> str:
    """A line for each contender, with its cost against ours."""
    return markdown(
        [
            {
                "case": row["case"] if name == OURS else "",
                "contender": _label(name, run),
                "time": _duration(run["seconds"]),
                "cost against ours": "" if name == OURS else _excess(run, row["contenders"][OURS]),
                "memory": _size(run["memory"]),
            }
            for row in rows
            for name, run in row["contenders"].items()
        ]
    )


def markdown(lines: list[dict[str, str]], columns: tuple[str, ...] | None = None) -> str:
    columns = columns or tuple(column for column in lines[0] if any(line[column] for line in lines))
    widths = {column: max(len(column), *(len(line[column]) for line in lines)) for column in columns}
    head = [{column: column for column in columns}, {column: "-" * widths[column] for column in columns}]
    return "\n".join(
        "| " + " | ".join(line[column].ljust(widths[column]) for column in columns) + " |"
        for line in head + lines
    )


def _cells(row: Row) -> dict[str, str]:
    ours, rival, lead = row["contenders"][OURS], fastest_rival(row), ratio(row)
    theirs = row["contenders"].get(rival)
    target = f"{row['target']:g}x" if lead and row["target"] else ""
    memory = _size(ours["memory"])
    if target and lead < row["target"]:
        target += " missed"
    if memory and row["most_memory"]:
        memory += (
            f" ({'over' if ours['memory'] > row['most_memory'] else 'limit'} {_size(row['most_memory'])})"
        )
    return {
        "case": row["case"] + (" (FAILED ITS CHECK)" if row["wrong"] else ""),
        OURS: _duration(ours["seconds"]),
        "fastest peer": _label(rival, theirs) if theirs else "",
        "its time": _duration(theirs["seconds"]) if theirs else "",
        "its cost": _excess(theirs, ours) if theirs and row["shows_cost"] else "",
        "ratio": f"{_digits(lead)}x" if lead else "",
        "target": target,
        "memory": memory,
        "its memory": _size(theirs["memory"]) if theirs else "",
    }


def _label(name: str, run: Row) -> str:
    marks = ["approximate"] * run["approximate"] + ["once"] * (run["rounds"] == 1)
    return f"{name} ({', '.join(marks)})" if marks else name


def _excess(run: Row, ours: Row) -> str:
    return f"{run['score'] / ours['score'] - 1:+.2%}" if ours["score"] else ""


def _digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 9.95 else f"{value:.1f}" if value >= 1 else f"{value:.2f}"


def _duration(seconds: float) -> str:
    unit, size = ("s", 1) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{_digits(seconds / size)} {unit}"


def _size(size: float | None) -> str:
    if size is None:
        return ""
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    model = info.exists() and re.search(r"model name\s*: (.*)", info.read_text())
    return model[1] if model else platform.machine()
