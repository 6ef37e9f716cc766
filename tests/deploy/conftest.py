import shutil
import tempfile
from pathlib import Path

import pytest
from deployment import run

from support import BUILD


@pytest.fixture(scope="session")
def open_folder():
    """Unlike pytest's folders, other users can enter it, and its path is short enough for a socket."""
    with tempfile.TemporaryDirectory(prefix="tpagent-") as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture(scope="session")
def tree(open_folder):
    """The install tree, moved away from where it was installed."""
    run("cmake", "--install", BUILD, "--prefix", open_folder / "first")
    return shutil.move(open_folder / "first", open_folder / "moved")
