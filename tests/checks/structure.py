"""Checks the rules of docs/architecture.md on includes and names. Prints each breach, and exits 1 on any."""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

SIDES = ("agent", "converters")
SHARED = ("common", "proto")
# The layers that each layer of the agent may include. agent/entry.c stands above them all.
BELOW = {
    "control": {"sources", "driver", "context", "core"},
    "sources": {"driver", "context", "core"},
    "driver": {"context", "core"},
    "context": {"core"},
    "writer": {"core"},
    "core": set(),
}
TOP = "agent/entry"
# A folder of the converters may include those before it. converters/main.c stands above them all.
FOLDERS = [
    *("util", "profile", "knowledge", "trace", "summary", "steps", "collect", "query", "compare", "history"),
    *("findings", "render", "report", "diff", "kernel", "formats", "metrics", "pages", "commands", "main.c"),
]
# These depend on the other inputs of a command, so the folders that make a summary may not call them.
INPUT_DEPENDENT = (
    *("tp_place_of", "tp_place_text", "tp_user_call", "tp_user_path", "tp_is_in_framework"),
    *("tp_by_fix", "tp_cause_identity"),
)
# This runs within tp_own_ways_in_of, where they depend on one process alone.
WITH_OWN_WAYS_IN = "converters/collect/savings.c"
STORING_FOLDERS = tuple(f"converters/{name}/" for name in ("trace", "summary", "steps", "collect"))
CUPTI_FOLDER = "agent/sources/cupti/"
CUPTI_HEADER = re.compile(r"cupti\w*\.h|generated_\w+_meta\.h")
COMMENT_OR_LITERAL = re.compile(r"""//[^\n]*|/\*.*?\*/|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'""", re.DOTALL)


def module(file: str) -> str:
    return file.rpartition(".")[0]


def may_include(file: str, header: str) -> bool:
    (side, layer, *_), (other_side, other_layer, *_) = file.split("/"), header.split("/")
    if other_side in SHARED:
        return True
    if side != other_side:
        return False
    if side == "converters":
        return other_layer in FOLDERS[: FOLDERS.index(layer) + 1]
    return module(file) == TOP or other_layer in {layer, *BELOW.get(layer, ())}


class Tree:
    def __init__(self, root: Path) -> None:
        paths = sorted(path for folder in SIDES + SHARED for path in (root / folder).rglob("*.[ch]"))
        self.texts = {str(path.relative_to(root)): path.read_text() for path in paths}
        self.includes = {file: list(self.included_by(root, file)) for file in self.texts}

    def included_by(self, root: Path, file: str) -> Iterator[str]:
        for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', self.texts[file], re.MULTILINE):
            beside = (root / file).parent / name
            yield str(beside.resolve().relative_to(root)) if beside.exists() else name

    def wrong_directions(self) -> Iterator[str]:
        for file, headers in self.includes.items():
            side, layer, *_ = file.split("/")
            if side == "agent" and layer not in BELOW and module(file) != TOP:
                yield f"{file} is in none of the agent's layers"
                continue
            if side == "converters" and layer not in FOLDERS:
                yield f"{file} is in none of the converters' folders"
                continue
            for header in headers:
                if (header in self.texts or header.startswith("tests/")) and not may_include(file, header):
                    yield f"{file} may not include {header}"

    def circles(self) -> Iterator[str]:
        needs: dict[str, set[str]] = {}
        for file, headers in self.includes.items():
            others = {module(header) for header in headers if header in self.texts} - {module(file)}
            needs.setdefault(module(file), set()).update(others)
        while True:
            try:
                graphlib.TopologicalSorter({name: sorted(needs[name]) for name in needs}).prepare()
                return
            except graphlib.CycleError as error:
                circle = error.args[1][::-1]
                yield f"a circle of includes: {' -> '.join(circle)}"
                needs[circle[0]].remove(circle[1])

    def cupti_leaks(self) -> Iterator[str]:
        """A header of sources/cupti/ that includes one of CUPTI's counts as one itself."""
        tainted = {name for names in self.includes.values() for name in names if CUPTI_HEADER.fullmatch(name)}
        inside = [file for file in self.texts if file.startswith(CUPTI_FOLDER)]
        while more := {file for file in inside if tainted & set(self.includes[file])} - tainted:
            tainted |= more
        for file in sorted(self.texts.keys() - inside):
            for header in sorted(tainted & set(self.includes[file])):
                yield f"{file} gets CUPTI's types through {header}, outside {CUPTI_FOLDER}"

    def input_dependences(self) -> Iterator[str]:
        for file, text in self.texts.items():
            for name in INPUT_DEPENDENT:
                if file.startswith(STORING_FOLDERS) and file != WITH_OWN_WAYS_IN and f"{name}(" in text:
                    yield f"{file} may not call {name}: see converters/knowledge/places.h"

    def names(self, *folders: str) -> dict[str, str]:
        """Each tp_ or TP_ name, and each tag that a header defines, with a file that has it."""
        found: dict[str, str] = {}
        for file, text in self.texts.items():
            if file.split("/")[0] in folders:
                code = COMMENT_OR_LITERAL.sub(" ", text)
                found |= dict.fromkeys(re.findall(r"\b(?:tp|TP)_\w+", code), file)
                if file.endswith(".h"):
                    found |= dict.fromkeys(re.findall(r"\b(?:struct|union|enum) (\w+)\s*{", code), file)
        return found

    def double_meanings(self) -> Iterator[str]:
        agent, converters = map(self.names, SIDES)
        # A macro in proto/tables.h makes these.
        rows = {name.replace("TP_COLUMNS", "tp") + "_row" for name in self.names(*SHARED)}
        for name in sorted((agent.keys() & converters.keys()) - self.names(*SHARED).keys()):
            if name not in rows:
                yield f"{name} is defined on both sides: see {agent[name]} and {converters[name]}"


def breaches(root: Path) -> list[str]:
    tree = Tree(root.resolve())
    return [
        *tree.wrong_directions(),
        *tree.circles(),
        *tree.cupti_leaks(),
        *tree.double_meanings(),
        *tree.input_dependences(),
    ]


if __name__ == "__main__":
    sys.exit("\n".join(breaches(Path(__file__).parents[2])) or 0)
