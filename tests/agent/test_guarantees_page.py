"""docs/guarantees.md names only tests that exist."""

import re

from support import ROOT


def test_every_named_test_exists():
    page = (ROOT / "docs" / "guarantees.md").read_text()
    citations = re.findall(r"`(test_\w+\.py)`: ((?:`test_\w+`(?:, )?)+)", page)
    assert citations
    missing = []
    for file, names in citations:
        source = "".join(path.read_text() for path in (ROOT / "tests").rglob(file))
        missing += [f"{file}: {name}" for name in re.findall(r"\w+", names) if f"def {name}(" not in source]
    assert missing == []
