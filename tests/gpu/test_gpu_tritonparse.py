"""An export holds all that tritonparse's own tracer writes, and tritonparse's tools work on it."""

import json
import re
import sys

import pytest
from tritonparse_parity import (
    assert_none,
    differences,
    parity_faults,
    parse,
    read,
    run_outside_checker,
    trace_file,
)

from support.gpu import WORKLOADS, python

pytestmark = pytest.mark.compiles


class Runs:
    """One workload, traced four ways. The first three start together, each with a cold cache."""

    def __init__(self, lab, workload):
        self.lab, self.program = lab, WORKLOADS / workload
        self.reference, self.beside_reference = lab.folder / "reference", lab.folder / "beside-reference"
        command = python(workload)
        self.cold = lab.start("cold", command, cache=1, TPAGENT_VERIFY=1, TPAGENT_LOG="info")
        self.traced = lab.start_bare("traced", command, cache=2, REFERENCE_DIR=self.reference)
        self.beside = lab.start("beside", command, cache=3, REFERENCE_DIR=self.beside_reference)
        self.cold.finish()
        self.warm = lab.start("warm", command, cache=1)
        self.traced.finish()
        self.export = lab.export(self.cold, "--all")


class Parity:
    workload = None

    @pytest.fixture(scope="class")
    @classmethod
    def runs(cls, class_lab):
        return Runs(class_lab, cls.workload)

    def test_tritonparse_keeps_every_launch(self, runs):
        parse(runs.export)
        run_outside_checker(runs.lab, runs.export)

    def test_default_export_parses(self, runs):
        assert parse(runs.lab.export(runs.cold)).kernels.keys() == read(runs.export).kernels.keys()

    def test_cold_caches_give_every_field(self, runs):
        assert_none(parity_faults(read(runs.export), read(runs.reference), runs.program))

    def test_fast_paths_equal_slow_paths(self, runs, note):
        assert_none(message for message in runs.cold.messages if "differs" in message)
        verified = re.search(
            r"verified (\d+) fast native stacks and (\d+) fast argument sets", runs.cold.errors
        )
        assert verified, runs.cold.messages
        note(verified[0])
        assert int(verified[1]) > 0 and int(verified[2]) > 0

    def test_beside_the_tracer_even_addresses_agree(self, runs):
        export = runs.lab.export(runs.beside.finish(), "--all")
        assert_none(parity_faults(read(export), read(runs.beside_reference), runs.program, same_process=True))
        run_outside_checker(runs.lab, export, runs.beside_reference)

    def test_the_tracer_reports_the_same_beside_the_agent(self, runs):
        runs.beside.finish()
        assert_none(parity_faults(read(runs.beside_reference), read(runs.reference), runs.program))

    def test_source_mappings_are_equal(self, runs):
        ours = parse(runs.lab.export(runs.beside.finish(), "--all")).kernels
        theirs = parse(runs.beside_reference).kernels
        assert all(kernel["source_mappings"]["ttir"] for kernel in theirs.values())
        assert_none(
            fault
            for key, kernel in theirs.items()
            for fault in differences(
                ours.get(key, {}).get("source_mappings"),
                kernel["source_mappings"],
                kernel["metadata"]["name"],
            )
        )

    def test_warm_caches_give_every_field(self, runs):
        export = runs.lab.export(runs.warm.finish(), "--all")
        assert runs.warm.messages == []
        assert_none(parity_faults(read(export), read(runs.reference), runs.program, autotuned_before=True))


class TestReference(Parity):
    workload = "reference.py"

    def test_outside_checker_accepts_a_separate_reference(self, runs):
        run_outside_checker(runs.lab, runs.export, runs.reference)
        assert len(read(runs.export).launches_of("axpy")) == 3

    def test_every_launch_has_a_stack_and_a_time(self, runs):
        launches = read(runs.export).launches
        assert len(launches) == runs.cold.recording.complete_report()["executions"]
        assert all(launch["gpu_timestamps"][0]["timestamp"]["duration_ns"] > 0 for launch in launches)
        assert {launch["stack"][0]["line"] for launch in launches} == {65}
        assert any(launch["stack"][-1].get("loc") == "dst @ src" for launch in launches)
        assert any("at::native::" in launch["name"] for launch in launches)


class TestHard(Parity):
    workload = "hard.py"

    def test_results_are_unchanged(self, runs):
        assert json.loads(runs.cold.output)["checksum"] == json.loads(runs.traced.output)["checksum"]

    def test_autotune_analysis_names_tritons_winner(self, runs):
        parsed = parse(runs.export)
        (session,) = [event for event in parsed.by_type["autotune_analysis"] if event["name"] == "tuned"]
        winner = parsed.kernels[session["winner_compilation_hash"]]
        assert winner["metadata"]["num_warps"] == json.loads(runs.cold.output)["winner_warps"]
        assert len(session["compilation_analysis"]["configs"]) == 3
        assert len(session["launch_occurrence_ids"]["winner"]) == 2
        result = session["autotune_result"]
        assert f"num_warps: {winner['metadata']['num_warps']}," in result["best_config"]
        assert len(result["configs_timings"]) == 3
        assert result["configs_timings"][result["best_config"]] == min(result["configs_timings"].values())

    def test_replays_carry_their_capture(self, runs):
        replayed = [run for run in runs.cold.recording.runs_of("replayed") if run.node]
        assert [(run.node.range.text, run.launch.range.text) for run in replayed] == [
            ("capture", "replay")
        ] * 3
        assert replayed[0].launch.site.python_stack.locations[-2].source == "graph.replay()"
        shapes = [
            launch["extracted_args"]["x"]["shape"] for launch in read(runs.export).launches_of("replayed")
        ]
        assert shapes == [[4096]] + [[4, 1024]] * 3

    def test_whole_source_and_helper_files_are_kept(self, runs):
        export = runs.lab.export(runs.cold, TRITON_FULL_PYTHON_SOURCE=1)
        source = read(export).kernels_named("plain")[0]["python_source"]
        assert source["code"] == runs.program.read_text()
        assert source["code"].splitlines()[source["function_start_line"]].startswith("def plain(")
        (run,) = runs.cold.recording.runs_of("with_helper")
        kept = [file.path for file in run.launch.site.kernel.module.triton.source_files if file.blob]
        assert kept == [str(runs.program), str(WORKLOADS / "hard_helpers.py")]

    def test_sass_comes_from_the_stored_cubin(self, runs):
        export = runs.lab.export(runs.cold, "--kernel", "plain", TRITONPARSE_DUMP_SASS=1)
        assert "EXIT" in read(export).kernels_named("plain")[0]["file_content"]["plain.sass"]

    def test_reproducers_run(self, runs):
        def reproduce(kernel):
            options = [
                "--kernel",
                kernel,
                "--launch-id",
                len(events.launches_of(kernel)) - 1,
                "--out-dir",
                kernel,
            ]
            # With any tracer, a script that imports an autotuned kernel passes its configuration twice.
            options += ["--kernel-import", "copy" if kernel == "tuned" else "default"]
            return runs.lab.start_bare(f"reproduce-{kernel}", tritonparse("reproduce", runs.export, *options))

        events = read(runs.export)
        kernels = ["plain", "tuned", "with_helper", "replayed"]
        scripts = []
        for kernel, builder in [(kernel, reproduce(kernel)) for kernel in kernels]:
            builder.finish()
            (script,) = (runs.lab.folder / kernel).rglob("repro*.py")
            scripts.append(runs.lab.start_bare(f"script-{kernel}", [sys.executable, script], cache=1))
        for script in scripts:
            assert "Kernel execution finished." in script.finish().output

    def test_info_and_diff_work(self, runs):
        info = runs.lab.start_bare("info", tritonparse("info", runs.export))
        options = ["--kernel", "tuned", "--output", "diff.ndjson", "--no-url"]
        runs.lab.start_bare("diff", tritonparse("diff", runs.export, *options)).finish()
        assert "num_warps" in (runs.lab.folder / "diff.ndjson").read_text()
        assert re.search(r"plain +4 launches", info.finish().output)


def tritonparse(command, export, *options):
    return [sys.executable, "-m", "tritonparse", command, trace_file(export), *options]
