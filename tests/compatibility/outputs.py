"""outputs.py FOLDER: saves what the build under test makes of FOLDER's files, for a new release.

Every output is parsed into lists and dictionaries, so that a later release may add to it.
"""

import csv
import io
import json
import lzma
import shutil
import sys
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

from support.command import tpagent

VIEWS = "kernel step idle op module phase kind line stack nvtx shape graph collective rank process".split()
STATE = "metrics.prom.state"


def printed(folder, *arguments):
    result = tpagent(*arguments, cwd=folder, status=None)
    assert result.returncode in (0, 3) and "warning" not in result.stderr, result.stderr
    return result


def as_json(*arguments, folder, scratch):
    result = printed(folder, *arguments, "--json")
    return json.loads(result.stdout) | {"exit code": result.returncode}


def by_kind(lines, key):
    kinds = defaultdict(list)
    for event in map(json.loads, lines.splitlines()):
        kinds[event[key]].append(event)
    return kinds


def dump(folder, scratch):
    return by_kind(printed(folder, "dump", "sample").stdout, "type")


def tritonparse(folder, scratch):
    printed(folder, "export", "sample", "-o", scratch / "logs", "--launches", "5")
    (log,) = scratch.glob("logs/*.ndjson")
    return by_kind(log.read_text().replace(str(scratch), ""), "event_type")


def table(form, folder, scratch):
    text = printed(folder, "export", "sample", "-o", "-", "--format", form).stdout
    return list(csv.DictReader(io.StringIO(text)) if form == "csv" else map(json.loads, text.splitlines()))


def summarized(source, folder, scratch):
    printed(folder, "summarize", source, "-o", scratch / "new.tps")
    return as_json("report", "new.tps", "--by", "shape", folder=scratch, scratch=scratch)


def metrics(*inputs, folder, scratch):
    printed(folder, "metrics", *inputs, "-o", scratch / "metrics.prom")
    lines = (scratch / "metrics.prom").read_text().splitlines()
    samples = [line.rsplit(" ", 1) for line in lines if not line.startswith("#") and "timestamp" not in line]
    types = [line.rsplit(" ", 1) for line in lines if line.startswith("# TYPE")]
    return {series: float(value) for series, value in samples} | dict(types)


def resumed_metrics(folder, scratch):
    """The state has counted one kernel of the sample, so a call that ignored it would count more."""
    shutil.copy(folder / STATE, scratch)
    return metrics("sample", "history", folder=folder, scratch=scratch)


def every_view(summary, folder, scratch):
    """Each view has only the fields in which it differs from the plain report."""
    report = partial(as_json, "report", summary, folder=folder, scratch=scratch)
    plain = report()
    options = [f"--by={view}" for view in VIEWS] + ["--steady"] * bool(plain["executions"])
    others = {option: report(option) for option in options}
    return {"plain": plain} | {
        option: {key: value for key, value in other.items() if key not in plain or value != plain[key]}
        for option, other in others.items()
    }


def both_verdicts(base, new, folder, scratch):
    diff = partial(as_json, "diff", base, new, "--fail-above", "5%", folder=folder, scratch=scratch)
    return {"plain": diff(), "by kernels": diff("--judge", "kernels")}


def summary_outputs(folder):
    """Those that rest on the folder "summaries" alone. One named "job.late" is compared with "job"."""
    merged = partial(as_json, "report", "summaries", "--run", "all")
    outputs = {
        "all summaries": partial(merged, "--by", "process"),
        "some kernels of all summaries": partial(merged, "--kernel", "a*", "--by", "stack"),
        "metrics of summaries": partial(metrics, "summaries"),
    }
    for path in sorted(folder.glob("summaries/*.tps")):
        summary, base = f"summaries/{path.name}", f"summaries/{path.name.partition('.')[0]}.tps"
        outputs[f"views of {path.stem}"] = partial(every_view, summary)
        if summary != base:
            outputs[f"diff of {path.stem}"] = partial(both_verdicts, base, summary)
    return outputs


OUTPUTS = {
    **{f"report by {view}": partial(as_json, "report", "sample", "--by", view) for view in VIEWS},
    **{f"history by {view}": partial(as_json, "report", "history", "--by", view) for view in VIEWS},
    **{
        f"diff of night {night}": partial(
            as_json, "diff", "history", f"history/night{night:02}.tps", "--fail-above", "5%"
        )
        for night in (5, 6, 10)
    },
    "summary of the sample": partial(summarized, "sample"),
    "summary of the history": partial(summarized, "history"),
    "dump": dump,
    "tritonparse": tritonparse,
    "csv": partial(table, "csv"),
    "jsonl": partial(table, "jsonl"),
    "metrics": partial(metrics, "sample", "history"),
    "resumed metrics": resumed_metrics,
}


def save(folder):
    with tempfile.TemporaryDirectory() as name:
        metrics("sample", "--kernel", "axpy", folder=folder, scratch=Path(name))
        metrics("sample", "history", folder=folder, scratch=Path(name))
        shutil.copy(Path(name, STATE), folder)
    outputs = {}
    for title, make in (OUTPUTS | summary_outputs(folder)).items():
        with tempfile.TemporaryDirectory() as name:
            outputs[title] = make(folder=folder, scratch=Path(name))
    (folder / "outputs.json.xz").write_bytes(lzma.compress(json.dumps(outputs).encode()))


if __name__ == "__main__":
    save(Path(sys.argv[1]).resolve())
