"""The size of the page for a million synthetic runs, and how long it takes to write and to open."""

import json
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from support.analysis import measured
from support.browser import chromium, painted
from support.large_traces import write_large


def main() -> None:
    for kernels in (200, 5000):
        with tempfile.TemporaryDirectory() as name, chromium() as browser:
            path, page = Path(name, "run.html"), browser.new_page()
            write_large(Path(name, "trace"), 1_000_000, kernels=kernels)
            figures = {"kernels": kernels, "write": measured("view", Path(name, "trace"), "-o", path)}
            figures["page_mb"] = round(path.stat().st_size / 1e6, 1)
            for view in ("", "timeline", "flame"):
                page.goto("about:blank")
                began = time.monotonic()
                page.goto(f"{path.as_uri()}#/{view}")
                painted(page)
                figures[f"open_{view or 'overview'}_s"] = round(time.monotonic() - began, 2)
        print(json.dumps({"data": "synthetic"} | figures), flush=True)


if __name__ == "__main__":
    main()
