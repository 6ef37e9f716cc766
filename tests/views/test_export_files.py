"""What holds for every export to one file."""

import gzip

import pytest

from support.views import export, tpagent

pytestmark = pytest.mark.parametrize("form", ["perfetto", "chrome", "pprof", "folded", "csv", "jsonl"])


@pytest.fixture
def folder(trace):
    with trace.process() as process:
        process.launch(process.kernel("gemm"), stack=[("/app/train.py", 1, "step", "")])
    return trace.folder


def content(path):
    data = path.read_bytes()
    return gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data


def test_gzip_holds_the_same_content(folder, form):
    plain = content(export(folder, form))
    assert b"gemm" in plain
    assert gzip.decompress(export(folder, form, "--gzip").read_bytes()) == plain


def test_a_selection_that_matches_nothing_says_so(folder, tmp_path, form):
    result = tpagent("export", folder, "-o", tmp_path / "a.out", "--format", form, "--kernel", "absent*")
    assert "match" in result.stderr
    assert b"gemm" not in content(tmp_path / "a.out")


def test_an_output_that_cannot_be_written_names_the_cause(folder, tmp_path, form):
    (tmp_path / "file").write_text("kept")
    result = tpagent("export", folder, "-o", tmp_path / "file" / "out", "--format", form, status=1)
    (line,) = result.stderr.splitlines()
    assert str(tmp_path / "file") in line
    assert (tmp_path / "file").read_text() == "kept"


def test_losses_are_reported(trace, tmp_path, form):
    with trace.process() as process:
        process.launch(process.kernel("gemm"))
        process.totals["cupti_dropped"] = 123
    assert "123" in tpagent("export", trace.folder, "-o", tmp_path / "a.out", "--format", form).stderr
