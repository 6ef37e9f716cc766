"""Keeps the module and the stack of each node of the graphs that torch.compile traces.

Inductor's generated code names those nodes in comments, but neither it nor its cache knows their modules. The
graph is traced again in every process, and is gone once it is compiled, so it is read while a kernel loads.
"""

import re
import sys
from collections.abc import Iterable
from types import FrameType, GetSetDescriptorType, MemberDescriptorType
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from careful import MAX_SEQUENCE_LENGTH, callers, explain

MAX_STACK_DEPTH = 512
KEPT_GRAPHS = 256
WRAPPED = ("_orig_mod", "_fsdp_wrapped_module", "_checkpoint_wrapped_module")

# File, line and function, innermost first.
Stack = tuple[tuple[str, int, str], ...]


class Place(NamedTuple):
    """A module, by its path from a root."""

    root: int
    root_class: str
    names: tuple[str, ...]
    class_name: str


class Source(NamedTuple):
    stack: Stack
    # The modules whose calls it is in, outermost first.
    places: tuple[Place, ...]


def parse_stack(text: str | None) -> Stack:
    frames = re.findall(r'File "(.+)", line (\d+), in (.+)\n', text or "")
    return tuple((file, int(line), name) for file, line, name in frames[::-1][:MAX_SEQUENCE_LENGTH])


def own_attributes(value: object) -> dict[str, Any]:
    """Unlike vars(), it runs none of the program's code."""
    reader = next((vars(base)["__dict__"] for base in type(value).__mro__ if "__dict__" in vars(base)), None)
    attributes = (
        reader.__get__(value) if isinstance(reader, GetSetDescriptorType | MemberDescriptorType) else None
    )
    return attributes if type(attributes) is dict else {}


def is_module(value: object) -> bool:
    return issubclass(type(value), sys.modules["torch.nn.modules.module"].Module)


def parts_of(module: object) -> tuple[object | None, dict[str, Any]]:
    """The module that it only wraps, if any, and its children."""
    children = own_attributes(module).get("_modules")
    children = children if isinstance(children, dict) else {}
    is_parallel = type(module).__name__ in ("DistributedDataParallel", "DataParallel")
    names = (*WRAPPED, *["module"] * is_parallel)
    return next((children[name] for name in names if name in children), None), children


def add_places(places: dict[int, Place], module: object, place: Place) -> None:
    """Names modules as agent/context/torch/module_paths.c does."""
    if not is_module(module) or id(module) in places:
        return
    wrapped, children = parts_of(module)
    name = type(module).__name__
    if wrapped is not None:
        add_places(places, wrapped, place)
        places[id(module)] = places.get(id(wrapped), place)
        return
    place = places[id(module)] = place._replace(root_class=place.root_class or name, class_name=name)
    for key, child in children.items():
        add_places(places, child, place._replace(names=(*place.names, key)))


def common_place(sources: Iterable[Source]) -> Place | None:
    """The innermost module that holds them all, with * for an index in which they differ."""
    found = None
    for places in zip(*(source.places for source in sources), strict=False):
        kinds = {(p.root, p.class_name, *("*" if n.isdigit() else n for n in p.names)) for p in places}
        if len(kinds) > 1:
            break
        columns = zip(*(place.names for place in places), strict=True)
        found = places[0]._replace(names=tuple(c[0] if len(set(c)) == 1 else "*" for c in columns))
    return found


class Model:
    """One traced graph. It holds none of the program's objects."""

    def __init__(self, compiler: FrameType) -> None:
        output, graph = compiler.f_locals["self"], compiler.f_locals["gm"].graph
        frames = callers(compiler, MAX_STACK_DEPTH)
        called = [f.f_locals.get("self") for f in frames if f.f_code.co_name == "_wrapped_call_impl"][::-1]
        # A compiled function finds its model in a variable, or in an attribute of one.
        variables = [*output.local_scope.values(), *output.global_scope.values()]
        holders = [v for v in variables if not is_module(v) and type(v) is not type(sys)]
        attributes = [item for holder in holders for item in own_attributes(holder).values()]
        # Where both a model and a part of it are at hand, the model names the part.
        roots = sorted(filter(is_module, variables + attributes), key=lambda root: -count_modules(root))
        places: dict[int, Place] = {}
        for root in called + roots:
            add_places(places, root, Place(id(root), "", (), ""))
        # The module in whose call the compiled function runs.
        self.caller = places.get(id(called[-1])) if called else None

        self.by_name: dict[str, Source] = {}
        self.by_line: dict[tuple[str, int], list[Source]] = {}
        stacks: dict[str | None, Stack] = {}
        for node in graph.nodes:
            text = node.meta.get("stack_trace")
            stack = stacks.get(text) or stacks.setdefault(text, parse_stack(text))
            # A key is the module's id, with a suffix from its second call on.
            keys = [key.partition("@")[0] for key in node.meta.get("nn_module_stack") or ()]
            inside = [places[int(key)] for key in keys if key.isdigit() and int(key) in places]
            source = Source(stack, tuple(dict.fromkeys(filter(None, [self.caller, *inside]))))
            if stack and node.op != "placeholder":
                self.by_name[node.name] = source
                self.by_line.setdefault(stack[0][:2], []).append(source)


def count_modules(root: object) -> int:
    places: dict[int, Place] = {}
    add_places(places, root, Place(0, "", (), ""))
    return len(places)


# By compile id, and by the globals of a generated file.
models: dict[str | int, Model | None] = {}


def note_model(loader: FrameType) -> None:
    """Called when a kernel loads. A backward graph can be compiled later, under its forward's compile id."""
    try:
        frames = list(callers(loader, MAX_STACK_DEPTH))
        generated = next((f for f in frames if f.f_code.co_name == "<module>"), None)
        guards = sys.modules.get("torch._guards")
        compile_id = guards.CompileContext.current_compile_id() if guards else None
        if compile_id is None or generated is None or id(generated.f_globals) in models:
            return
        models[id(generated.f_globals)] = None
        if compiler := next((f for f in frames if f.f_code.co_name == "_call_user_compiler"), None):
            models.pop(str(compile_id), None)
            models[str(compile_id)] = Model(compiler)
        models[id(generated.f_globals)] = models.get(str(compile_id))
        for key in list(models)[: -3 * KEPT_GRAPHS]:
            del models[key]
    except Exception as error:
        explain(error)
