"""Makes the pictures in docs/, from the recordings of tests/data/llama and a synthetic server."""

import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from support import LLAMA, ROOT
from support.browser import chromium, painted
from support.command import tpagent
from support.serving import serve


def main():
    with tempfile.TemporaryDirectory() as name, chromium() as browser:
        folder, page = Path(name), browser.new_page(viewport={"width": 1280, "height": 300})
        for run in ("before", "vocabulary"):
            labels = f"workload=llama,commit={run}"
            tpagent("summarize", LLAMA / run, "-o", folder / f"{run}.tps", "--labels", labels)
        tpagent("dashboard", folder, "-o", folder / "dashboard.html")
        tpagent("view", LLAMA / "before", "-o", folder / "timeline.html")
        for picture, view in [("dashboard", ""), ("timeline", "timeline")]:
            page.goto(f"{(folder / picture).as_uri()}.html#/{view}")
            painted(page)
            page.screenshot(path=ROOT / "docs" / f"{picture}.png", full_page=True)
        serve(folder / "server", bursts=60, requests=64)
        tpagent("view", folder / "server", "-o", folder / "load.html")
        page.goto((folder / "load.html").as_uri())
        painted(page)
        page.add_style_tag(content=".bar { position: static }")
        page.locator("#load-tokens").screenshot(path=ROOT / "docs" / "load.png")


if __name__ == "__main__":
    main()
