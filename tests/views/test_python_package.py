"""The Python package, and the tables that it reads."""

import csv
import io
import os

import duckdb
import pytest
from playwright.sync_api import expect

import tpagent
from support import BUILD, LLAMA, SAMPLE
from support.command import tpagent as command
from support.stepping import LEDGER_NS, STEP_NS, stepping_job
from support.views import HOSTILE_NAMES

TABLES = ["kernels", "copies", "waits", "steps"]


@pytest.fixture(autouse=True)
def command_on_path(monkeypatch):
    monkeypatch.setenv("PATH", f"{BUILD}{os.pathsep}{os.environ['PATH']}")


def test_the_tables_agree_with_the_report():
    run = tpagent.load(LLAMA / "before")
    report, tables = run.report(), duckdb.connect()
    for name in TABLES:
        tables.register(name, getattr(run, name))

    def first(query):
        return tables.sql(query).limit(1).fetchall()[0]

    assert first("select count(*), sum(duration_ns) from kernels") == (
        report["executions"],
        report["total_ns"],
    )
    assert first("select sum(bytes) from copies") == (
        sum(kind["bytes"] for kind in report["copies"].values()),
    )
    assert first("select count(*), avg(duration_ns) from steps where timed") == (
        report["steps"]["count"],
        # The report times a step on the GPU, and the table on the host.
        pytest.approx(report["steps"]["mean_ns"], rel=0.05),
    )
    longest = "select call, function from waits where step > 2 order by duration_ns desc"
    assert first(longest) == ("cuStreamSynchronize", "train_step")
    slowest = "select module from kernels where operator = 'aten::mm' order by duration_ns desc"
    assert first(slowest) == ("lm_head",)


def test_copies_and_steps_have_their_figures(tmp_path):
    run = tpagent.load(stepping_job(tmp_path))
    copy, step = run.copies.to_pylist()[5], run.steps.to_pylist()[4]
    assert (copy["kind"], copy["bytes"], copy["host_memory"]) == ("host_to_device", 1 << 20, "pageable")
    assert (copy["duration_ns"], copy["line"], copy["step"]) == (LEDGER_NS["copy"], 11, 5)
    assert (step["step"], step["duration_ns"]) == (5, pytest.approx(STEP_NS, rel=0.001))


@pytest.mark.parametrize("name", TABLES)
def test_a_table_has_the_commands_columns_and_the_same_types_however_empty(name):
    full, sparse = (getattr(tpagent.load(path), name) for path in (LLAMA / "before", SAMPLE))
    text = command("export", SAMPLE, "--format", "csv", "--table", name, "-o", "-").stdout
    assert sparse.column_names == next(csv.reader(io.StringIO(text)))
    assert sparse.schema == full.schema
    assert len(sparse.to_pandas()) == text.count("\n") - 1


def test_texts_come_back_as_they_were(trace):
    names = [*HOSTILE_NAMES[:5], "'quoted", "NULL", "0012"]
    with trace.process(run="2025-01-01") as process:
        for name in names:
            process.launch(process.kernel(name))
    kernels = tpagent.load(trace.folder).kernels
    assert (kernels["kernel"].to_pylist(), kernels["run"][0].as_py()) == (names, "2025-01-01")


def test_a_selection_applies_and_the_commands_messages_reach_the_caller(tmp_path):
    assert tpagent.load(SAMPLE, "--kernel", "axpy").kernels.num_rows == 3
    with pytest.warns(UserWarning, match="nearest"):
        assert tpagent.load(SAMPLE, "--kernel", "axyp").kernels.num_rows == 0
    with pytest.raises(tpagent.CommandError, match="--rank '9' matches nothing"):
        assert tpagent.load(SAMPLE, "--rank", "9").steps
    with pytest.raises(FileNotFoundError):
        tpagent.load(tmp_path / "absent")


@pytest.mark.plain_build
def test_the_page_works_inside_a_notebooks_page(browser, tmp_path):
    (tmp_path / "notebook.html").write_text(
        f"<h1>Notebook</h1>{tpagent.load(LLAMA / 'before')._repr_html_()}"
    )
    with browser.new_page() as page:
        page.goto((tmp_path / "notebook.html").as_uri())
        inline = page.frame_locator("iframe")
        inline.locator(".tabs").get_by_text("Kernels").click()
        inline.get_by_label("Filter kernels").fill("lm_head")
        inline.locator("#kernels a.row").first.click()
        expect(inline.locator("#operators")).to_contain_text("lm_head")
