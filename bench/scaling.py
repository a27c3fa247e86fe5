"""A verification among 100,000 synthetic speakers, against one among 100.

usage: python bench/scaling.py

The two stores take turns, so that a change in the machine's pace falls on both.
"""

import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import wide
from crowd import add_crowd

SIZES = (100, 100_000)
ROUNDS = 1000


def seconds(api, said):
    started = time.perf_counter()
    api.verify("george", *said)
    return time.perf_counter() - started


def main():
    with ExitStack() as resources:
        folder = Path(resources.enter_context(tempfile.TemporaryDirectory()))
        sites = [wide.open_site(resources, folder / str(size)) for size in SIZES]
        for site, size in zip(sites, SIZES, strict=True):
            wide.enrol_voices(site, site.verifier, ["george"])
            add_crowd(site.verifier, "george", size)
        said = sites[0].recording("george", [10], 5)
        for name in ("Python", "gRPC"):
            rounds = [[seconds(site.apis[name], said) for site in sites] for _ in range(ROUNDS)]
            few, many = 1000 * np.median(rounds, axis=0)
            print(f"{name}: {many:.2f} ms against {few:.2f} ms, {many / few:.2f} times")


if __name__ == "__main__":
    main()
