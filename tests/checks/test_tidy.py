"""clang-tidy's cache forgets a pass when anything changes that could change the result."""

import shutil
import subprocess
import sys

import pytest

from support import ROOT

FILES = {
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.22)\nproject(p C)\nadd_library(a OBJECT a.c)\n",
    ".clang-tidy": "Checks: '-*,misc-redundant-expression'\nWarningsAsErrors: '*'\n",
    "a.h": "#define OTHER 1\n",
    "a.c": '#include "a.h"\nint f(int x, int unused) { return x == OTHER; }\n',
}


def tidy(root, cache):
    configure = ["cmake", "-B", "build", "-G", "Ninja", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
    for command in (configure, ["ninja", "-C", "build"]):
        subprocess.run(command, cwd=root, check=True, capture_output=True)
    command = [sys.executable, root / "tests/checks/tidy.py", root / "build", cache]
    result = subprocess.run(command, capture_output=True, text=True)
    return result.returncode, result.stdout.splitlines()[-1].removeprefix("clang-tidy: ")


@pytest.mark.plain_build
def test_a_pass_holds_in_another_checkout_until_a_header_flag_or_check_changes(tmp_path):
    for root in (tmp_path / "first", tmp_path / "second"):
        (root / "tests/checks").mkdir(parents=True)
        shutil.copy(ROOT / "tests/checks/tidy.py", root / "tests/checks")
        for name, text in FILES.items():
            (root / name).write_text(text)
    cache = tmp_path / "cache"
    assert tidy(tmp_path / "first", cache) == (0, "0 of 1 files failed; 0 had passed before")
    assert tidy(root, cache) == (0, "0 of 1 files failed; 1 had passed before")
    for name, text, failed in [
        ("a.h", "#define OTHER 2\n", 0),
        (".clang-tidy", FILES[".clang-tidy"].replace("redundant-expression", "unused-parameters"), 1),
        ("CMakeLists.txt", FILES["CMakeLists.txt"] + "target_compile_definitions(a PRIVATE ANY)\n", 0),
    ]:
        (root / name).write_text(text)
        assert tidy(root, cache) == (failed, f"{failed} of 1 files failed; 0 had passed before")
        (root / name).write_text(FILES[name])
