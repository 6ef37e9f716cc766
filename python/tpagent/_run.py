"""One recording, read on demand."""

from __future__ import annotations

import functools
import html
import json
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tpagent._command import output_of

if TYPE_CHECKING:
    import pyarrow


class Run:
    """Each table is read when it is first used. As a notebook cell's result, a run shows as its page."""

    def __init__(self, path: Path, selection: tuple[str, ...]) -> None:
        self.path = path
        self.selection = selection

    def __repr__(self) -> str:
        return f"tpagent.load({', '.join(map(repr, [str(self.path), *self.selection]))})"

    def _table(self, name: str) -> pyarrow.Table:
        # Imported here, so that a cluster's nodes need no pyarrow.
        from tpagent._tables import read_table

        return read_table(name, str(self.path), *self.selection)

    @functools.cached_property
    def kernels(self) -> pyarrow.Table:
        """A row for each kernel run."""
        return self._table("kernels")

    @functools.cached_property
    def copies(self) -> pyarrow.Table:
        """A row for each copy or memset."""
        return self._table("copies")

    @functools.cached_property
    def waits(self) -> pyarrow.Table:
        """A row for each driver call in which the host waited."""
        return self._table("waits")

    @functools.cached_property
    def steps(self) -> pyarrow.Table:
        """A row for each step of each process."""
        return self._table("steps")

    def report(self, by: str = "kernel") -> dict[str, Any]:
        """What `tpagent report --json` prints."""
        return dict(json.loads(output_of("report", "--json", "--by", by, str(self.path), *self.selection)))

    def page(self) -> str:
        """The HTML that `tpagent view` writes."""
        return output_of("view", "--output", "-", str(self.path), *self.selection).decode()

    def _repr_html_(self) -> str:
        # Without a base of its own, the page's links would lead to the notebook.
        page = self.page().replace("<head>", '<head><base href="about:srcdoc">', 1)
        style = "width:100%;height:720px;border:0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(page)}"></iframe>'


def load(path: str | os.PathLike[str], *selection: str) -> Run:
    """Opens a trace. selection holds the command's options, as in load("trace", "--rank", "0")."""
    return Run(Path(path).expanduser().resolve(strict=True), selection)
