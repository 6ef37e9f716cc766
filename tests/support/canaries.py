"""Finds the words that a test planted, each as canary_NAME, in all that tpagent makes of a recording."""

import gzip
import re
import zlib

from support.analysis import report
from support.command import tpagent
from support.recording import frames

VIEWS = "kernel step idle op module phase kind line stack nvtx shape graph collective rank process".split()


def contents(path):
    if path.is_dir():
        return b"\n".join(map(contents, path.iterdir()))
    if path.suffix in (".tpt", ".tps"):
        return b"\n".join(frames(path))
    data = path.read_bytes()
    if path.parent.name == "blobs":
        return zlib.decompress(data)
    return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data


def canaries(*outputs):
    """The names in these texts, files and folders. Each word ends with an underscore."""
    data = b"\n".join(one.encode() if isinstance(one, str) else contents(one) for one in outputs)
    return {name.decode() for name in re.findall(rb"canary_([a-z]+)_", data)}


def printed(*arguments):
    result = tpagent(*arguments)
    return result.stdout + result.stderr


def written(path, *arguments):
    tpagent(*arguments, "-o", path)
    return path


def shared_outputs(scratch, base, new):
    """The canaries in each kind of output that needs only summaries. base and new may be traces too."""
    summaries = [
        written(scratch / "history" / f"{i}.tps", "summarize", run) for i, run in enumerate([base, new])
    ]
    reports = [printed("report", new, "--by", view, *form) for view in VIEWS for form in ([], ["--json"])]
    diffs = [printed("diff", base, new, *form) for form in ([], ["--json"], ["--markdown"])]
    metrics = written(scratch / "metrics.prom", "metrics", new)
    return {
        "summary": canaries(*summaries, written(scratch / "merged.tps", "summarize", base, new)),
        "report": canaries(*reports),
        "diff": canaries(*diffs),
        "dashboard": canaries(written(scratch / "dashboard.html", "dashboard", scratch / "history")),
        "summary's view": canaries(written(scratch / "view.html", "view", summaries[1])),
        "summary's kernel": canaries(printed("kernel", *summaries, "*", "--json")),
        "metrics": canaries(metrics, scratch / "metrics.prom.state"),
        # The loader sends these rows.
        "clickhouse": canaries(str(report(new, "--run", "all", "--by", "process")["rows"])),
    }
