"""common/glob.c against Python's fnmatch, whose rules tritonparse's allowlist has."""

import ctypes
import fnmatch
import itertools
import random
import subprocess

import pytest

from support import ROOT

pytestmark = pytest.mark.plain_build


@pytest.fixture(scope="module")
def matches(tmp_path_factory):
    library = tmp_path_factory.mktemp("glob") / "libglob.so"
    subprocess.run(
        ["cc", "-shared", "-fPIC", "-I", ROOT, ROOT / "common" / "glob.c", "-o", library], check=True
    )
    function = ctypes.CDLL(str(library)).tp_glob_match
    function.restype = ctypes.c_bool
    return lambda glob, name: function(glob.encode(), name.encode())


def texts(alphabet, longest):
    return ["".join(text) for size in range(longest + 1) for text in itertools.product(alphabet, repeat=size)]


def differences(matches, globs, names):
    return [(g, n) for g in globs for n in names if matches(g, n) != fnmatch.fnmatchcase(n, g)]


def test_every_short_glob(matches):
    assert differences(matches, texts("ac*?[]!-", 4), texts("abc]-", 2) + ["!", "[", "[a", "[]", "[!]"]) == []


def test_random_sets_and_wide_characters(matches):
    chance = random.Random(1)

    def piece():
        members = "".join(chance.choices("abz-^\\[é€😀", k=chance.randint(1, 5)))
        return chance.choice(["*", "?", "é", "a", f"[{members}]", f"[!{members}]"])

    globs = ["".join(piece() for _ in range(chance.randint(1, 3))) for _ in range(1000)]
    assert differences(matches, globs, texts("abm-^\\éü€😀", 2)) == []


def test_many_stars_take_no_exponential_time(matches):
    assert not matches("*a" * 200 + "b", "a" * 5000)
