#!/usr/bin/env python3
"""Plot predicted gains against real savings, from the CSV files of gains.py."""

import argparse
import csv
from pathlib import Path

from matplotlib.figure import Figure  # type: ignore[import]

STYLES = {"scoreboard": ("#3567a8", "o"), "fresh": ("#d1600f", "s")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+", type=Path)
    parser.add_argument("--output", type=Path, required=True, help="a PNG or SVG file")
    args = parser.parse_args()
    rows = [row for table in args.tables for row in csv.DictReader(table.read_text().splitlines())]
    figure = Figure(figsize=(10, 5), layout="constrained")
    measured, cost = figure.subplots(1, 2, sharex=True, sharey=True)
    for axes, title in ((measured, "gain, with --measure"), (cost, "cost, without")):
        axes.fill_between([-10, 105], [-15, 100], [-5, 110], color="0.9", label="within 5 points")
        axes.set(title=title, xlabel="real saving, % of user CPU time", xlim=(-5, 103),
                 ylim=(-5, 103), aspect="equal")
    for name, (colour, marker) in STYLES.items():
        own = [row for row in rows if row["set"] == name]
        known = [row for row in own if row["estimate"]]
        real, estimate, low, high = ([100 * float(row[key]) for row in known]
                                     for key in ("real", "estimate", "low", "high"))
        if known:
            measured.vlines(real, low, high, color=colour, linewidth=0.6)
            measured.plot(real, estimate, marker, color=colour, markersize=4,
                          label=f"{name}: {len(known)} of {len(own)} have a figure")
        cost.plot(*([100 * float(row[key]) for row in own] for key in ("real", "cost")), marker,
                  color=colour, markersize=4)
    measured.set_ylabel("reported, %")
    measured.legend(loc="upper left", frameon=False)
    figure.savefig(args.output, dpi=90)


if __name__ == "__main__":
    main()
