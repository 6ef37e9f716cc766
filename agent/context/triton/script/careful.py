"""What every part of the script uses.

The build joins the files of this folder into one script, so they import each other only for the type checker.
The agent calls the script with the GIL held, inside a driver call. Nothing in it may touch the GPU, run the
program's code or keep its objects.
"""

import _signal  # type: ignore[import-not-found]  # Unlike signal, it catches no exceptions of its own.
import sys
from collections.abc import Iterator
from types import FrameType

MAX_FILE_BYTES = 32 << 20
MAX_TEXT_CHARACTERS = 200
MAX_SEQUENCE_LENGTH = 255


def explain(error: Exception) -> str:
    """Names an error of ours, and raises again one that a signal handler raised while our code ran."""
    handlers = (_signal.getsignal(number) for number in range(1, _signal.NSIG))
    handler_code = [getattr(getattr(handler, "func", handler), "__code__", None) for handler in handlers]
    entry = error.__traceback__
    while entry and entry.tb_next:
        interrupted, callee = entry.tb_frame, entry.tb_next.tb_frame
        if callee.f_globals is not globals():
            given = [item for v in callee.f_locals.values() for item in (v if type(v) is tuple else (v,))]
            if callee.f_code in handler_code or any(item is interrupted for item in given):
                raise error
        entry = entry.tb_next
    text = error.args[0] if error.args and type(error.args[0]) is str else ""
    return f"{type(error).__name__}: {text[:MAX_TEXT_CHARACTERS]}"


def utf8(text: str) -> bytes:
    return text.encode("utf-8", "replace").replace(b"\0", b"?")


def callers(frame: FrameType | None, limit: int) -> Iterator[FrameType]:
    while frame and limit:
        yield frame
        frame, limit = frame.f_back, limit - 1


def is_a(value: object, name: str) -> bool:
    return any(base.__name__ == name for base in type(value).__mro__)


def is_tensor(value: object) -> bool:
    return issubclass(type(value), getattr(sys.modules.get("torch"), "Tensor", ()))


def read_file(path: str) -> tuple[bytes | None, str]:
    try:
        with open(path, "rb") as file:
            return file.read(MAX_FILE_BYTES + 1), ""
    except OSError as error:
        explain(error)
        return None, f"the file could not be read ({error.strerror})"
