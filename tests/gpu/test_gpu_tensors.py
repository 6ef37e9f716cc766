"""The tensors collector lets tritonparse's reproducer run a kernel that indexes, and disturbs nothing."""

import sys
from types import SimpleNamespace

import pytest
from tritonparse_parity import read, trace_file

from support.gpu import python

pytestmark = pytest.mark.compiles


class TestGather:
    @pytest.fixture(scope="class")
    @classmethod
    def runs(cls, class_lab):
        settings = {
            "plain": {},
            "statistics": {"TPAGENT_COLLECT": "all,tensors"},
            "contents": {"TRITONPARSE_SAVE_TENSOR_BLOBS": 1},
        }
        started = {
            name: class_lab.start(name, python("gather.py", f"{name}.pt"), **variables)
            for name, variables in settings.items()
        }
        return SimpleNamespace(**{name: program.finish() for name, program in started.items()})

    @pytest.fixture(scope="class")
    @classmethod
    def reproduced(cls, class_lab, runs):
        """The tensors of each reproducer, after its launch."""
        import torch

        def write_script(name):
            log = trace_file(class_lab.export(getattr(runs, name)))
            command = [sys.executable, "-m", "tritonparse", "reproduce", log, "--kernel", "gather"]
            return class_lab.start_bare(f"write-{name}", [*command, "--out-dir", name])

        def run_script(name, writer):
            writer.finish()
            (script,) = (class_lab.folder / name).rglob("repro*.py")
            return class_lab.start_bare(
                f"run-{name}", python("run_reproducer.py", script, f"{name}-again.pt")
            )

        writers = {name: write_script(name) for name in ("statistics", "contents")}
        for script in [run_script(name, writer) for name, writer in writers.items()]:
            script.finish()
        return {name: torch.load(class_lab.folder / f"{name}-again.pt") for name in writers}

    def test_results_and_random_state_are_unchanged(self, runs):
        assert runs.plain.output == runs.statistics.output == runs.contents.output
        assert runs.statistics.messages == runs.contents.messages == []

    def test_the_trace_has_only_the_programs_work(self, runs):
        def work(program):
            recording = program.recording
            recording.complete_report()
            return (
                sorted((run.geometry.name, run.origin.site.kernel.name) for run in recording.runs),
                sorted((transfer.kind, transfer.bytes) for transfer in recording.transfers),
                recording.last_totals().lost_contexts,
            )

        assert work(runs.contents) == work(runs.plain)

    def test_data_is_as_before_each_of_the_first_launches(self, class_lab, runs):
        events = read(class_lab.export(runs.statistics))
        outputs = [launch["extracted_args"]["out"] for launch in events.launches_of("gather")]
        assert ["mean" in out for out in outputs] == [True] * 3 + [False] * 2
        assert outputs[0]["min"] == outputs[0]["max"] == 1 and outputs[1]["std"] > 0.5
        assert ["mean" in launch["extracted_args"]["out"] for launch in events.launches_of("captured")] == [
            True,
            False,
        ]

    def test_statistics_keep_the_reproducers_indices_in_range(self, reproduced):
        index = reproduced["statistics"]["index"]
        assert 100 <= index.min() < index.max() < len(reproduced["statistics"]["table"])

    def test_contents_give_the_original_output(self, class_lab, reproduced):
        import torch

        assert torch.equal(reproduced["contents"]["out"], torch.load(class_lab.folder / "plain.pt"))
