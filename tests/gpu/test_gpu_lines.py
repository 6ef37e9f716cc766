"""The lines collector, on kernels with one slow line each. Only one process at a time can sample a GPU."""

import json

import pytest

from support.command import tpagent
from support.gpu import WORKLOADS, python, scenario

pytestmark = pytest.mark.alone
MEMORY = {"long_scoreboard", "lg_throttle", "mio_throttle"}
ARITHMETIC = {"math_pipe_throttle", "wait", "selected", "not_selected", "short_scoreboard"}


class TestSlowLines:
    @pytest.fixture(scope="class")
    @classmethod
    def traces(cls, class_lab):
        commands = {"triton": python("slow_lines.py", 1.5), "cuda": scenario("slow_lines", 1.5)}
        return {
            name: class_lab.record(command, TPAGENT_COLLECT="all,lines").trace
            for name, command in commands.items()
        }

    @pytest.mark.parametrize(
        ("program", "name", "planted", "reasons"),
        [
            ("triton", "scattered", "# slow:", MEMORY),
            ("triton", "chained", "# slow: the chain", ARITHMETIC),
            ("cuda", "scattered", "// waits for memory", MEMORY),
            ("cuda", "brief", "// waits for arithmetic", ARITHMETIC),
            ("cuda", "replayed", "// waits for arithmetic", ARITHMETIC),
        ],
        ids=lambda value: value if isinstance(value, str) and value.isalpha() else "",
    )
    def test_the_planted_line_is_on_top_with_its_reason(self, traces, program, name, planted, reasons, note):
        found = tpagent("kernel", traces[program], name, "--json", "--source", WORKLOADS / "cuda")
        (kernel,) = json.loads(found.stdout)["kernels"]
        top = max(kernel["code"]["source"], key=lambda line: line.get("samples", 0))
        note(f"{top['samples']} of {kernel['samples']} samples: {top['stalls'][0]['text']}")
        assert kernel["samples_remark"] is None
        assert planted in top["text"]
        assert top["stalls"][0]["reason"] in reasons
        assert sum(line.get("samples", 0) for line in kernel["code"]["ptx"]) > 0.9 * kernel["samples"]
