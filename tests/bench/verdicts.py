"""How often diff is right about simulated runs with a real host's noise. Needs no GPU."""

import argparse
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from support.simulation import PROGRAMS, simulate


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200, help="of each program, and as many slower ones")
    parser.add_argument("--partners", type=int, default=5, help="how many runs each is compared with")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor() as pool:
        results = pool.map(partial(simulate, Path(folder), **vars(options)), PROGRAMS)
        for name, result in zip(PROGRAMS, results, strict=True):
            for pairs, shares in result.items():
                print(f"{name}, {pairs}:", ", ".join(f"{key} {share:.1%}" for key, share in shares.items()))


if __name__ == "__main__":
    main()
