"""Helpers that pick results out of memprof's reports, and that get perf's for comparison."""

import re
import subprocess
from collections import Counter

# How a report shows data that it has no name for.
NAMELESS = re.compile(r"0x[0-9a-f]+|N/A|heap block from .* \+0x[0-9a-f]+")


def tally(memprof, path, keys, *options, of="samples"):
    """Sum a report's column over all events, by the text of one key or a tuple of several."""
    names, sums = keys.split(","), Counter()
    for row in memprof.json("report", "-i", path, "--sort", keys, *options)["rows"]:
        sums[tuple(row[name] for name in names) if names[1:] else row[keys]] += row[of]
    return sums


def findings(report):
    """The listed lines of a c2c report that have a verdict."""
    return [line for line in report["lines"] if line["verdict"] != "unproven"]


def verdicts(report):
    return [line["verdict"] for line in findings(report)]


def words(text):
    """The text with single spaces, whatever its columns and line breaks."""
    return " ".join(text.split())


def fits_the_page(text):
    return max(map(len, text.splitlines())) <= 100


def run_perf(*args, directory, perf="perf"):
    """Run perf, away from the user's own configuration and build-id cache."""
    return subprocess.run([str(perf), *map(str, args)], cwd=directory, check=True, text=True,
                          env={"HOME": str(directory), "PATH": "/usr/bin:/bin"},
                          stdin=subprocess.DEVNULL, capture_output=True, timeout=60)


def perf_tally(path, key, directory, perf="perf"):
    """What tally() gives for one key, according to `perf report --mem-mode`."""
    output = run_perf("report", "-f", "-i", path, "--stdio", "--mem-mode", "-n", "-g", "none",
                      "--no-children", "-t", "|", "--sort", key, directory=directory, perf=perf)
    sums = Counter()
    for line in output.stdout.splitlines():
        if "|" in line and not line.startswith("#"):
            _, samples, text = line.split("|")[:3]
            sums[text.strip()] += int(samples)
    return sums


def actions(hotspot):
    return [fix["action"] for fix in hotspot["fixes"]]
