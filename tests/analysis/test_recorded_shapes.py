"""tests/data/shapes was recorded on a GPU, from programs without annotation that timed their own steps."""

from pathlib import Path

import pytest

from support import SAMPLE, shapes
from support.recording import frames, parse_frame

DATA = SAMPLE.parent / "shapes"


@pytest.mark.parametrize("name", shapes.SHAPES)
def test_the_steps_are_those_of_the_program(name):
    assert shapes.mismatches(DATA / name) == []


def test_the_recordings_hold_only_the_programs_own_source():
    assert {path.suffix for path in DATA.glob("*/*")} == {".tpt", ".json"}
    quoted = {
        Path(location.file).name
        for segment in DATA.glob("*/*.tpt")
        for frame in map(parse_frame, frames(segment))
        for location in frame.dictionary.locations
        if location.source
    }
    assert quoted and quoted <= {path.name for path in shapes.PROGRAMS.iterdir()}
