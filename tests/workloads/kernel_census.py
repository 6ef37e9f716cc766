"""What torch.profiler saw."""

import json
import tempfile
from pathlib import Path


def profiled_kernels(profile):
    """The name and nanoseconds of each kernel run."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace.json")
        profile.export_chrome_trace(str(path))
        events = json.loads(path.read_text())["traceEvents"]
    return [(event["name"], event["dur"] * 1000) for event in events if event.get("cat") == "kernel"]
