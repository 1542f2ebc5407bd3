"""The index of the real recordings under MEMPROF_RECORDINGS."""

import csv
import os
from pathlib import Path

import pytest


def entries(prefix=""):
    """One case for each file of the index; without one, a case for the fixture to skip or fail."""
    index = Path(os.environ.get("MEMPROF_RECORDINGS") or os.devnull) / "index.tsv"
    if not index.is_file():
        return [None]
    return [pytest.param(row, id=row["file"])
            for row in csv.DictReader(index.read_text().splitlines(), delimiter="\t")
            if row["file"].startswith(prefix)]
