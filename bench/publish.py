"""Put the figures of benchmark runs into the README and the docs.

    python -m bench.publish .benchmarks/report.json [more.json ...]

A page asks for a table with the lines `<!-- benchmarks: NAME -->` and `<!-- /benchmarks -->`. NAME is a
case's `table`, `headline`, `misses` or `method`. Of two reports of a case, the later counts.
"""

import json
import re
import sys
from pathlib import Path

import matplotlib.pyplot as plt

from .cases import OURS
from .report import NO_BLAS, digits, fastest_peer, markdown, misses_target, ratio, table

ROOT = Path(__file__).parent.parent
SLOT = re.compile(r"(<!-- benchmarks: (.+?) -->\n).*?(<!-- /benchmarks -->)", re.DOTALL)
BRIEF = "case", OURS, "fastest peer", "its time", "ratio"


def texts(reports):
    """What can stand in a slot, by name."""
    rows = list({row["case"]: row for report in reports for row in report["rows"]}.values())
    found = {"method": _method(reports)}
    for name in {row["table"] for row in rows}:
        found[name] = table([row for row in rows if row["table"] == name])
    found |= {name: markdown(lines) for report in reports for name, lines in report["lines"].items()}
    headline = [row for row in rows if row["headline"] and ratio(row)]
    if headline:
        found["headline"] = table(headline, BRIEF)
    misses = [row for row in rows if misses_target(row)]
    found["misses"] = table(misses, (*BRIEF, "target")) if misses else ""
    return found, headline


def _method(reports):
    """The first run's method, with the packages and BLAS kernels of all."""
    method = reports[0]["method"]
    for label in ("Versions: ", "BLAS: "):
        line = re.compile(f"^{label}(.*)\\.$", re.MULTILINE)
        items = {item for report in reports for item in line.search(report["method"])[1].split(", ")}
        items = items - {NO_BLAS} or items
        method = line.sub(f"{label}{', '.join(sorted(items, key=str.lower))}.", method)
    return method


def draw(rows, path):
    figure, ax = plt.subplots(figsize=(8, 0.9 + 0.3 * len(rows)), layout="constrained")
    bars = ax.barh([row["case"] for row in rows], [ratio(row) for row in rows], color="#2a6fb0")
    ax.bar_label(bars, [f"{digits(ratio(row))}x {fastest_peer(row)}" for row in rows], padding=4, fontsize=9)
    ax.set(xlabel="times faster than the fastest peer", xscale="log", xlim=(1, 15 * max(map(ratio, rows))))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=100)


def main(paths):
    found, headline = texts([json.loads(Path(path).read_text()) for path in paths])

    def fill(slot):
        if slot[2] not in found:
            print(f"no figures for {slot[2]!r}, so it stays as it is")
            return slot[0]
        return f"{slot[1]}{found[slot[2]]}\n{slot[3]}"

    for page in ROOT / "README.md", ROOT / "docs/benchmarks.md":
        page.write_text(SLOT.sub(fill, page.read_text()))
    if headline:
        draw(headline, ROOT / "docs" / "images" / "speed.png")


if __name__ == "__main__":
    main(sys.argv[1:] or [ROOT / ".benchmarks" / "report.json"])
