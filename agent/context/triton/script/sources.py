"""The source of a @triton.jit function and of its helpers, from disk or from a notebook's cells."""

import sys
import textwrap
from collections.abc import Iterator
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from careful import is_a, read_file


def closed_over(function: Any) -> Iterator[Any]:
    for cell in getattr(function, "__closure__", None) or ():
        try:
            yield cell.cell_contents
        except ValueError:
            continue


def jit_functions(root: Any, constants: Any) -> list[Any]:
    """The kernel, then every @triton.jit function that it names or was given, outside Triton itself."""
    found = [root]
    for function in found:
        code = getattr(function.fn, "__code__", None)
        names = code.co_names if code else ()
        named = [function.fn.__globals__.get(name) for name in names] + list(constants.values())
        named += closed_over(function.fn)
        for value in named:
            if type(value) is ModuleType and value.__name__.partition(".")[0] not in ("triton", "torch"):
                members = map(vars(value).get, names)
                named += [item for item in members if all(item is not seen for seen in named)]
            elif is_a(value, "JITFunction") and all(value is not seen for seen in found):
                found += [] if value.__module__.startswith("triton.") else [value]
    return found


def compiled_lines(function: Any, file: bytes) -> list[str] | None:
    """The function's lines, decorators included, if this file has them as Triton compiled them."""
    text = file.decode("utf-8-sig", "replace").replace("\r\n", "\n").replace("\r", "\n")
    lines = [line + "\n" for line in text.split("\n")][function.starting_line_number - 1 :]
    if hasattr(function, "raw_src"):
        compiled = [line.rstrip("\r\n") + "\n" for line in function.raw_src]
        return compiled if lines[: len(compiled)] == compiled else None
    # Before 3.5, Triton keeps only the text from "def" on, without its indentation.
    first = next((i for i, line in enumerate(lines) if line.lstrip().startswith("def ")), 0)
    end = first + function.src.rstrip("\n").count("\n") + 1
    return lines[:end] if textwrap.dedent("".join(lines[first:end])).strip() == function.src.strip() else None


def compiled_file(path: str, functions: list[Any]) -> tuple[bytes | None, str]:
    """The content that the functions were compiled from, or why there is none."""
    on_disk, note = read_file(path)
    # Triton read the source through linecache, which also holds code that was never in a file.
    entry = sys.modules["linecache"].cache.get(path, ())
    remembered = "".join(entry[2]).encode("utf-8", "replace") if len(entry) > 2 else None
    for content in (on_disk, remembered):
        if content is not None and all(compiled_lines(function, content) for function in functions):
            return content, ""
    return None, note or "the file changed after it was imported"
