"""Finds the model's code behind each statement of Inductor's generated code.

The result's format is in agent/context/torch/generated.h. Everything that is read here is in Inductor's cache
too, so a warm start loses nothing.
"""

import re
import struct
import sys
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from types import FrameType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from careful import callers, explain, is_a, read_file, utf8
    from models import MAX_STACK_DEPTH, Model, Place, Source, Stack, common_place, models, parse_stack
    from pieces import find_piece

STATEMENT = struct.Struct("<6I2H")
MAX_FUSION_PARTS = 32
NO_CALLER = 0xFFFF


class Parts:
    """The parts of a function's statements, each stored once."""

    def __init__(self, start: int) -> None:
        self.offsets: dict[bytes, int] = {}
        self.packed = bytearray(start)

    def add(self, data: bytes, statement: int) -> int:
        if data and data not in self.offsets:
            self.offsets[data] = len(self.packed)
            self.packed += struct.pack("<I", len(data)) + data + bytes(-len(data) % 4)
        return self.offsets[data] - statement if data else 0


def pack_texts(texts: Iterable[str]) -> bytes:
    return b"".join(utf8(text) + b"\0" for text in texts)


def pack_stack(stack: Stack) -> bytes:
    frames = [struct.pack("<QQ", line, 0) + pack_texts([name, file]) for file, line, name in stack]
    return struct.pack("<II", len(stack), 0) + b"".join(frames) if stack else b""


def lines_of_nodes(graph_text: str) -> dict[str, tuple[str, int]]:
    """From a printed graph, in which a comment gives the line of the nodes that follow it."""
    lines, line = {}, None
    for text in graph_text.splitlines():
        if text.lstrip().startswith("#"):
            found = re.search(r" File: (.+?):(\d+) in ", text)
            line = (found[1], int(found[2])) if found else None
        elif line and (found := re.match(r"\s*(\w+)(?::| =)", text)):
            lines[found[1]] = line
    return lines


def tuning_block_length(text: list[str]) -> int:
    """Inductor puts this block on top after it has numbered the file's lines."""
    has_block = len(text) > 1 and text[1].startswith("Compile-time auto-tuning block")
    return text.index('"""', 1) + 1 if has_block else 0


class Generated:
    """A function of generated code that is running."""

    def __init__(self, frame: FrameType) -> None:
        self.code = frame.f_code
        self.piece = find_piece(frame)
        # A piece has the node names of the layer that it was compiled for, and runs for others too.
        self.model: Model | None = None if self.piece else models.get(id(frame.f_globals))
        content = b"" if self.code.co_filename.startswith("<") else read_file(self.code.co_filename)[0]
        self.text = (content or b"").decode("utf-8", "replace").split("\n")
        owners = (
            caller.f_locals.get("self")
            for caller in callers(frame, 32)
            if caller.f_code.co_filename.endswith("_inductor/output_code.py")
        )
        graph = next((owner for owner in owners if is_a(owner, "CompiledFxGraph")), None)
        self.is_backward = bool(getattr(graph, "fx_kwargs", {}).get("is_backward"))
        # The nodes that only a backward graph has were never traced, but have their forward nodes' lines.
        printed = getattr(graph, "inductor_post_grad_graph_str", "") if self.is_backward else ""
        self.node_lines = lines_of_nodes(printed) if self.model else {}
        cache = sys.modules["torch._inductor.codecache"].PyCodeCache
        self.traces: Sequence[str]
        starts, self.traces = cache.linemaps.get(self.code.co_filename) or ((), ())
        unnumbered = tuning_block_length(self.text)
        self.starts = [start + unnumbered for start in starts]

    def last_stack(self, line: int) -> Stack:
        """Inductor's own answer: the stack of the last node that the statement computes."""
        index = bisect_right(self.starts, line)
        stack = parse_stack(self.traces[index - 1]) if index else ()
        # The cache ignores where code stands, so its lines may be those of an older version of the file.
        return () if stack and self.model and stack[0][:2] not in self.model.by_line else stack

    def sources_of(self, node: str) -> list[Source]:
        if self.model is None:
            return []
        if node in self.model.by_name:
            return [self.model.by_name[node]]
        return self.model.by_line.get(self.node_lines.get(node, ("", 0)), [])

    def calls(self) -> dict[int, tuple[list[str], list[str]]]:
        """The traced nodes and the ATen operators of each line that calls a kernel or a library."""
        first, last = self.code.co_firstlineno, max(line or 0 for _, _, line in self.code.co_lines())
        calls, comment = {}, None
        for number, text in enumerate(self.text[first:last], first + 1):
            if text.lstrip().startswith("#"):
                comment = re.search(r"Source Nodes: \[(.*)\], Original ATen: \[(.*)\]", text) or comment
            elif comment and re.search(r"\.run\(|\b(extern_kernels|torch\.ops|aten)\.[\w.]+\(", text):
                nodes, operators = (re.findall(r"[^\s,]+", names) for names in comment.groups())
                # A library call computes its last node. The others only led to its inputs.
                own = slice(None) if ".run(" in text else slice(-1, None)
                calls[number] = nodes[own], [name.replace(".", "::", 1) for name in operators[own]]
                comment = None
        return calls

    def path_of(self, place: Place) -> str:
        """Equal layers share compiled code, so the caller's own indexes are not known."""
        depth = self.caller_depth(place) % NO_CALLER
        return ".".join("*" if i < depth and name.isdigit() else name for i, name in enumerate(place.names))

    def caller_depth(self, place: Place | None) -> int:
        caller = self.model.caller if self.model else None
        if not caller or not place or place.root != caller.root:
            return NO_CALLER
        return len(caller.names) if place.names[: len(caller.names)] == caller.names else NO_CALLER

    def candidates(self, calls: dict[int, tuple[list[str], list[str]]]) -> dict[int, list[list[Source]]]:
        """For each line, and each part of what it computes, the sources of which any may be that part's."""
        if self.piece and self.code.co_filename.startswith("<"):
            return {self.code.co_firstlineno: [[source] for source in self.piece.named_layers()]}
        if self.piece:
            return self.piece.sources(self.text, {line: self.last_stack(line) for line in calls})
        return {
            line: list(filter(None, map(self.sources_of, nodes)))
            for line, (nodes, operators) in calls.items()
            if operators
        }

    def add_statement(
        self, parts: Parts, at: int, line: int, candidates: list[list[Source]], operators: list[str]
    ) -> None:
        stacks = [s[0].stack if len({c.stack for c in s}) == 1 else s[0].stack[:1] for s in candidates]
        origin = self.last_stack(line) or (stacks[-1] if stacks else ())
        stacks = list(dict.fromkeys(stacks or filter(None, [origin])))[:MAX_FUSION_PARTS]
        holder = common_place(source for sources in candidates for source in sources)
        depth = self.caller_depth(holder)
        places = [p for p in map(common_place, candidates) if p and self.caller_depth(p) == depth]
        module = [self.path_of(holder), holder.class_name, holder.root_class] if holder else []
        paths = list(dict.fromkeys(map(self.path_of, places)))[:MAX_FUSION_PARTS]
        stack_parts = [parts.add(pack_stack(stack), at) for stack in stacks if stack and operators]
        contents = [
            pack_stack(origin),
            pack_texts(["+".join(operators[:MAX_FUSION_PARTS])] if operators else []),
            struct.pack(f"<{len(stack_parts)}I", *stack_parts),
            pack_texts(paths),
            pack_texts(module),
        ]
        distances = [parts.add(content, at) for content in contents]
        STATEMENT.pack_into(parts.packed, at, line, *distances, depth, self.is_backward)

    def describe(self) -> bytes:
        calls = self.calls()
        own_lines = {line for _, _, line in self.code.co_lines()}
        # A statement lasts until the next one, so each call is followed by one without operators.
        changes = {self.code.co_firstlineno, *calls, *(line + 1 for line in calls)}
        first, last = self.code.co_firstlineno, max(filter(None, own_lines))
        lines = sorted(changes | {start for start in self.starts if first <= start <= last})
        parts = Parts(4 + len(lines) * STATEMENT.size)
        struct.pack_into("<I", parts.packed, 0, len(lines))
        candidates = self.candidates(calls)
        for index, line in enumerate(lines):
            _, operators = calls.get(line, ([], []))
            self.add_statement(parts, 4 + index * STATEMENT.size, line, candidates.get(line, []), operators)
        return bytes(parts.packed)


def describe_generated(code_address: bytes, _: bytes) -> bytes:
    try:
        address = int.from_bytes(code_address, "little")
        frames = callers(sys._getframe(1), MAX_STACK_DEPTH)
        return Generated(next(frame for frame in frames if id(frame.f_code) == address)).describe()
    except Exception as error:
        explain(error)
        return b""
