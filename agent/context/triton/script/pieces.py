"""Finds the modules behind a model that is compiled in pieces, as by vLLM.

A function without a file calls the pieces, each from a line of its own. Equal layers share one piece, and
after a warm start no graph was traced. But each line hands over one layer's weights, which tell its modules.
"""

import re
import sys
from collections.abc import Iterable, Iterator
from types import FrameType, FunctionType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from careful import callers, is_tensor
    from models import MAX_STACK_DEPTH, Place, Source, Stack, is_module, own_attributes, parts_of

# As in agent/context/torch/generated.c.
MAX_CALL_SITE_DEPTH = 24
MAX_TREE_DEPTH = 32
MAX_TREE_MODULES = 1 << 15

# A module and those that hold it, outermost first. One that is held twice has two.
Chain = tuple[Place, ...]


def generated_locals(frame: FrameType) -> dict[str, Any]:
    """Before Python 3.13 a frame keeps the dictionary, which would keep alive the tensors that it deletes."""
    view = frame.f_locals
    values = dict(view)
    if type(view) is dict and view is not frame.f_globals:
        view.clear()
    return values


def methods_of(kind: type) -> Iterator[tuple[str, int]]:
    """The file and number of each line in a module's methods, but for those that every module has."""
    for base in kind.__mro__[: kind.__mro__.index(sys.modules["torch.nn.modules.module"].Module)]:
        for method in vars(base).values():
            for _ in range(MAX_TREE_DEPTH):
                if type(method) is not FunctionType:
                    break
                code = method.__code__
                yield from ((code.co_filename, line) for _, _, line in code.co_lines() if line)
                method = vars(method).get("__wrapped__")


class Tree:
    """A model's modules, by what can point to them. It holds none of the program's objects."""

    def __init__(self, root: object) -> None:
        self.chains: list[Chain] = []
        # By the id of each tensor that a module holds, and by its path.
        self.holders: dict[int | str, list[Chain]] = {}
        self.lines: dict[str, set[tuple[str, int]]] = {}
        self.by_stack: dict[Stack, list[Chain]] = {}
        self.add(root, (), (), set())

    def add(self, module: object, outer: Chain, names: tuple[str, ...], outer_ids: set[int]) -> None:
        is_full = len(outer_ids) > MAX_TREE_DEPTH or len(self.chains) >= MAX_TREE_MODULES
        if not is_module(module) or id(module) in outer_ids or is_full:
            return
        wrapped, children = parts_of(module)
        if wrapped is not None:
            self.add(wrapped, outer, names, outer_ids | {id(module)})
            return
        kind = type(module)
        chain = (*outer, Place(0, outer[0].root_class if outer else kind.__name__, names, kind.__name__))
        self.chains.append(chain)
        if kind.__name__ not in self.lines:
            self.lines[kind.__name__] = set(methods_of(kind))
        attributes = own_attributes(module)
        tables = [attributes, attributes.get("_parameters"), attributes.get("_buffers")]
        tensors = {
            id(v) for table in tables if isinstance(table, dict) for v in table.values() if is_tensor(v)
        }
        keys: list[int | str] = [*tensors, ".".join(names)]
        for key in filter(None, keys):
            self.holders.setdefault(key, []).append(chain)
        for name, child in children.items():
            self.add(child, chain, (*names, name), outer_ids | {id(module)})

    def pointed_to_by(self, value: object) -> list[Chain]:
        """A custom operator is given its layer's path, bare or as the value of an object."""
        if is_tensor(value):
            return self.holders.get(id(value), [])
        path = value if type(value) is str else own_attributes(value).get("value")
        return self.holders.get(path, []) if type(path) is str else []

    def running(self, stack: Stack) -> list[Chain]:
        """The modules in whose call the stack can end, by the classes whose methods it passes through."""
        if stack not in self.by_stack:
            found: list[Chain] = []
            for file, line, _ in reversed(stack):
                kinds = {kind for kind, lines in self.lines.items() if (file, line) in lines}
                outer = {chain[-1] for chain in found}
                inside = [
                    chain
                    for chain in self.chains
                    if chain[-1].class_name in kinds and (not outer or not outer.isdisjoint(chain))
                ]
                ends = {chain[-1] for chain in inside}
                found = [chain for chain in inside if ends.isdisjoint(chain[:-1])] or found
            self.by_stack[stack] = found
        return self.by_stack[stack]


def nearest(chains: list[Chain], anchors: list[Chain]) -> list[Chain]:
    shared = [max((len(set(chain) & set(anchor)) for anchor in anchors), default=0) for chain in chains]
    most = max(shared, default=0)
    return [chain for chain, count in zip(chains, shared, strict=True) if count == most]


# The last tree, with its root, its call site's code and how far that had got. It serves one pass.
last_tree: list[tuple[tuple[int, int], int, Tree]] = []


def tree_at(site: FrameType, root: object) -> Tree:
    key = id(root), id(site.f_code)
    kept = [tree for kept_key, offset, tree in last_tree if kept_key == key and offset < site.f_lasti]
    tree = kept[0] if kept else Tree(root)
    last_tree[:] = [(key, site.f_lasti, tree)]
    return tree


class Piece:
    """One call of a piece."""

    def __init__(self, frame: FrameType, site: FrameType, root: object) -> None:
        self.frame = frame
        self.tree = tree_at(site, root)

    def holders_of_inputs(self, inputs: list[str]) -> dict[str, list[Chain]]:
        """The piece may have deleted some inputs by now, but a caller has them all in a tuple."""
        live = generated_locals(self.frame)
        held = {i: live[name] for i, name in enumerate(inputs) if self.tree.pointed_to_by(live.get(name))}
        for caller in callers(self.frame.f_back, MAX_CALL_SITE_DEPTH):
            given = caller.f_locals.get("args") if "args" in caller.f_code.co_varnames else None
            if type(given) is tuple and len(given) == len(inputs) and all(given[i] is held[i] for i in held):
                held = dict(enumerate(given))
                break
        return {inputs[i]: chains for i, value in held.items() if (chains := self.tree.pointed_to_by(value))}

    def sources(self, code: list[str], stacks: dict[int, Stack]) -> dict[int, list[list[Source]]]:
        """For each line: the modules that each input points to, and those that its stack can end in.

        Where there are several, those count that are nearest to a module which is certain: one of the
        statement's own, or else of the statements on both sides.
        """
        first = self.frame.f_code.co_firstlineno
        unpacking = next((text for text in code[first:] if text.endswith(" = args")), "")
        holders = self.holders_of_inputs(re.findall(r"\w+", unpacking)[:-1])
        pointed = {
            line: [
                chains
                for word in re.findall(r"[\w.]+", code[line - 1])
                if (chains := holders.get(word) or ("." in word and self.tree.pointed_to_by(word)))
            ]
            for line in stacks
        }
        certain = {line: own for line in stacks if (own := [c[0] for c in pointed[line] if len(c) == 1])}
        sources = {}
        for line, stack in stacks.items():
            before = [own for other, own in certain.items() if other < line][-1:]
            after = [own for other, own in certain.items() if other > line][:1]
            anchors = certain.get(line) or [chain for own in before + after for chain in own]
            claims = [nearest(chains, anchors) for chains in pointed[line]]
            # A traced stack lacks PyTorch's own modules, so it may end above the one that has the weight.
            ends = nearest(self.tree.running(stack), anchors)
            if ends and not any(ends[0][-1] in chain for claim in claims for chain in claim):
                claims.append(ends)
            sources[line] = [[Source(stack, chain) for chain in claim] for claim in claims]
        return sources

    def named_layers(self) -> Iterable[Source]:
        """For a piece that is not compiled, and only calls a layer's custom operators."""
        values = [*generated_locals(self.frame).values(), *self.frame.f_code.co_consts]
        return (Source((), c) for v in values if not is_tensor(v) for c in self.tree.pointed_to_by(v))


def find_piece(frame: FrameType) -> Piece | None:
    """None unless its call site decides the layer, by naming the model's weights one by one."""
    sites = [
        caller
        for caller in callers(frame.f_back, MAX_CALL_SITE_DEPTH)
        if caller.f_code.co_filename.startswith("<")
        and any("_parameters_" in name for name in caller.f_code.co_varnames[: caller.f_code.co_argcount])
    ]
    if not sites:
        return None
    outer = callers(sites[0].f_back, MAX_STACK_DEPTH)
    selves = [f.f_locals.get("self") for f in outer if f.f_code.co_name in ("_wrapped_call_impl", "__call__")]
    root = next(filter(is_module, reversed(selves)), None)
    return None if root is None else Piece(frame, sites[0], root)
