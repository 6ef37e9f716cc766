"""Each folder here holds a release's files, and what that release made of them. Later ones may only add."""

import functools
import json
import lzma
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from outputs import OUTPUTS, printed, summary_outputs

from support.analysis import summarize

HERE = Path(__file__).parent
RELEASES = sorted(path.parent for path in HERE.glob("*/outputs.json.xz"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.name)


@functools.cache
def saved_outputs(release):
    return json.loads(lzma.decompress((release / "outputs.json.xz").read_bytes()))


@pytest.fixture(scope="session")
def rewritten(tmp_path_factory):
    """Each release's summaries, as the build under test writes them again."""
    folder = tmp_path_factory.mktemp("rewritten")
    for summary in HERE.glob("*/summaries/*.tps"):
        output = folder / summary.relative_to(HERE)
        output.parent.mkdir(parents=True, exist_ok=True)
        summarize(output, summary)
    return folder


def breaks(old, new, path, corrections):
    if old == new or any(fnmatchcase(path, glob) for glob in corrections):
        return
    if isinstance(old, dict) and isinstance(new, dict):
        for key, value in old.items():
            if key in new:
                yield from breaks(value, new[key], f"{path}/{key}", corrections)
            else:
                yield f"{path}/{key} is gone"
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from breaks(*pair, f"{path}/{index}", corrections)
    elif not isinstance(old, float) or new != pytest.approx(old, rel=1e-9):
        yield f"{path} was {old!r:.100} and is {new!r:.100}"


def each_output(releases, outputs_of):
    """An older release has saved fewer outputs than there are now."""
    cases = [
        pytest.param(release, title, make, id=f"{release.name}-{title}")
        for release in releases
        for title, make in outputs_of(release).items()
        if title in saved_outputs(release)
    ]
    return pytest.mark.parametrize(("release", "title", "make"), cases)


def assert_kept(release, title, new):
    lines = (release / "corrections.txt").read_text().splitlines()
    corrections = [line for line in lines if not line.startswith("#")]
    found = list(breaks(saved_outputs(release)[title], new, title, corrections))
    assert not found, "\n".join(found[:20])


@each_output(RELEASES, lambda release: OUTPUTS | summary_outputs(release))
def test_released_fields_keep_their_values(release, title, make, tmp_path):
    new = make(folder=release, scratch=tmp_path)
    assert_kept(release, title, new)
    if title == "csv":
        old = saved_outputs(release)[title]
        assert list(new[0])[: len(old[0])] == list(old[0]), "new columns go last"


@each_output(RELEASES, summary_outputs)
def test_rewritten_summaries_keep_their_values(release, title, make, rewritten, tmp_path):
    assert_kept(release, title, make(folder=rewritten / release.name, scratch=tmp_path))


@each_release
def test_every_saved_output_is_compared(release):
    assert saved_outputs(release).keys() <= (OUTPUTS | summary_outputs(release)).keys()


@each_release
@pytest.mark.parametrize(
    "command",
    [
        ["dashboard", "history"],
        *(["export", "sample", "--format", form] for form in ("perfetto", "pprof", "folded")),
    ],
    ids=" ".join,
)
def test_the_other_outputs_are_made_without_a_warning(release, command, tmp_path):
    printed(release, *command, "-o", tmp_path / "output")
    assert (tmp_path / "output").stat().st_size > 1000


def test_only_additions_and_listed_corrections_pass():
    old = {"rows": [{"count": 1, "mean": 0.5}], "fixed": 1, "name": "a"}
    new = {"rows": [{"count": 2, "mean": 0.5, "added": 0}], "fixed": 2}
    assert list(breaks(old, new, "x", ["x/fixed", "x/name"])) == [
        "x/rows/0/count was 1 and is 2",
        "x/name is gone",
    ]
