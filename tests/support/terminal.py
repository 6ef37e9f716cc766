"""Text that a terminal would act on, and the check that none of it is printed."""

import os
import re
import subprocess

# An escape sequence, a bell, a backspace, DEL, C1's own sequence, a direction override and an isolate.
ESCAPES = "\x1b[2J\x07\x08\x7f\x9b31m\u202e\u2066"


def printed(*command, env=None, stdout=subprocess.PIPE, **options):
    """The status, and the bytes of both outputs. env is added to the environment."""
    result = subprocess.run(
        list(map(str, command)),
        env=os.environ | {name: str(value) for name, value in (env or {}).items()},
        stdout=stdout,
        stderr=subprocess.PIPE,
        timeout=120,
        **options,
    )
    return result.returncode, (result.stdout or b"") + result.stderr


def assert_inert(output):
    """A malformed byte fails too, as it may be a C1 control to a terminal."""
    text = output.decode() if isinstance(output, bytes) else output
    found = re.search("(.{0,60})[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", text)
    assert not found, found[0]
