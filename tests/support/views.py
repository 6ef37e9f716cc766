"""Runs the exports and the dashboard, and holds the names that try to break them."""

import json

from support.command import tpagent

# Each tries to become something other than text in at least one output.
HOSTILE_NAMES = [
    "</script><script>window.injected = 1</script>",
    '<img src=x onerror="window.injected = 1"><!--',
    "=HYPERLINK(\"a\",'b')",
    "@DATA@ @SCRIPT@ $& #/?k=%zz&w=1",
    "semi;colon 42",
    "two\nlines\r\tand \x1b[31mred \u202e",
    "__proto__",
    "bad byte \udcff",
]


def as_valid_text(name):
    return name.encode(errors="surrogateescape").decode(errors="replace")


def export(folder, form, *options):
    """Returns the file, which lies beside the trace's folder."""
    output = folder.parent / f"export.{form}"
    tpagent("export", folder, "-o", output, "--format", form, *options)
    return output


def reported_kernels(folder):
    """The count and total time of each kernel, as `report` gives them."""
    report = json.loads(tpagent("report", folder, "--json").stdout)
    return {kernel["name"]: (kernel["count"], kernel["total_ns"]) for kernel in report["kernels"]}
