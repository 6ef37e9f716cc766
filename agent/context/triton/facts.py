"""Reads a Triton kernel's facts and arguments from the frames of its loader and launcher.

The agent embeds this file and calls describe_module, find_origin and read_arguments with the GIL held,
inside a driver call. Nothing here may touch the GPU, run the program's code or keep its objects. The formats
are in agent/core/channel/fields.h, agent/core/channel/values.h and agent/context/triton/arguments.c.
"""

import _signal  # type: ignore[import-not-found]  # Unlike signal, it catches no exceptions of its own.
import enum
import json
import marshal
import math
import os
import struct
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from types import FrameType, ModuleType
from typing import Any

MAX_FILE_BYTES = 32 << 20
MAX_TEXT_CHARACTERS = 200
MAX_SEQUENCE_LENGTH = 255
VALUES, NOTE = b"\2", b"\3"
CONSTANT = NOT_IN_TUPLE = NO_DRIVER_PARAMETER = -1
REPLY = struct.Struct("<4I2Q")
STEP = struct.Struct("<3iIQ")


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


def safe_text(value: Any, form: Callable[[Any], str] = str) -> str:
    """Like str or repr, which would launch kernels for a tensor and do anything for an unknown object."""
    kind = type(value)
    if is_tensor(value):
        return f"tensor(shape={list(value.shape)}, dtype={value.dtype})"
    if issubclass(kind, tuple | list):
        items = [safe_text(item, repr) for item in value]
        if names := getattr(kind, "_fields", None):
            return f"{kind.__name__}({', '.join(map('{}={}'.format, names, items))})"
        if issubclass(kind, list):
            return f"[{', '.join(items)}]"
        return f"({', '.join(items)}{',' * (len(items) == 1)})"
    if kind.__name__ == "constexpr":
        return f"constexpr[{safe_text(value.value)}]"
    if (
        value is None
        or kind in (bool, int, float, str, bytes)
        or issubclass(kind, enum.Enum)
        or (kind.__module__.partition(".")[0] in ("triton", "torch") and is_a(value, "dtype"))
        or is_a(value, "JITCallable")
        or is_a(value, "JITFunction")
        or (kind.__module__.startswith("triton.") and kind.__name__.endswith("Layout"))
    ):
        return form(value)
    return f"<{kind.__name__} object>"


def plain(value: Any) -> Any:
    """The JSON form that tritonparse gives a value."""
    if value is None or isinstance(value, bool | int | str):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return plain(value._asdict())
    if isinstance(value, tuple | list):
        return [plain(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, enum.Enum):
        return plain(value.value)
    if hasattr(type(value), "__dataclass_fields__") and type(value).__module__.startswith("triton."):
        return {name: plain(getattr(value, name)) for name in value.__dataclass_fields__}
    if is_a(value, "dtype") and type(value).__module__.startswith("triton."):
        return f"triton.language.core.dtype('{value}')"
    return safe_text(value)


def tensor_facts(tensor: Any) -> dict[str, Any]:
    return {
        "type": "tensor",
        "shape": list(tensor.shape),
        "dtype": str(tensor.dtype),
        "device": str(tensor.device),
        "stride": list(tensor.stride()),
        "numel": tensor.numel(),
        "is_contiguous": tensor.is_contiguous(),
        "element_size": tensor.element_size(),
        "storage_offset": tensor.storage_offset(),
        "memory_usage": tensor.numel() * tensor.element_size(),
        "data_ptr": hex(tensor.data_ptr()),
    }


def other_facts(value: Any) -> dict[str, Any]:
    name = type(value).__name__
    if is_tensor(value):
        return tensor_facts(value)
    if is_a(value, "TensorDescriptor"):
        facts: dict[str, Any] = {"type": "TensorDescriptor"}
        facts |= {"base": tensor_facts(value.base)} if is_tensor(value.base) else {}
        facts |= {field: plain(getattr(value, field)) for field in ("shape", "strides", "block_shape")}
        return facts | {"padding": plain(getattr(value, "padding", None) or "zero")}
    if issubclass(type(value), int | float):
        return {"type": name, "value": plain(value)}
    text = safe_text(value)
    facts = {"type": name, "repr": text[:MAX_TEXT_CHARACTERS] + "..." * (len(text) > MAX_TEXT_CHARACTERS)}
    if text == f"<{name} object>":
        facts["_note"] = (
            "the value is not recorded, since reading an unknown type could run the program's code"
        )
    elif issubclass(type(value), tuple) and any(map(is_tensor, value)):
        facts["elements"] = [other_facts(item) for item in value]
    return facts


def is_int64(value: Any) -> bool:
    return type(value) is int and -(1 << 63) <= value < 1 << 63


def encode(value: Any) -> bytes:
    kind = type(value)
    try:
        if value is None:
            return b"n"
        if kind is bool:
            return b"b" + bytes([value])
        if is_int64(value):
            return struct.pack("<cq", b"i", value)
        if kind is int and 0 <= value < 1 << 64:
            return struct.pack("<cQ", b"u", value)
        if kind is float:
            return struct.pack("<cd", b"f", value)
        if issubclass(kind, str):
            return b"s" + utf8(str.__str__(value)) + b"\0"
        if kind is tuple and len(value) <= MAX_SEQUENCE_LENGTH and all(map(is_int64, value)):
            return struct.pack(f"<cB{len(value)}q", b"l", len(value), *value)
        if is_tensor(value):
            shape = value.shape
            numbers = (value.data_ptr(), value.storage_offset(), *shape, *value.stride())
            layout = struct.pack(f"<BBQq{2 * len(shape)}q", value.element_size(), len(shape), *numbers)
            return utf8(f"t{value.dtype}") + b"\0" + utf8(str(value.device)) + b"\0" + layout
        facts = other_facts(value)
    except Exception as error:
        facts = {"type": kind.__name__, "repr": "<unreadable>", "_note": f"not recorded: {explain(error)}"}
    return b"j" + json.dumps(facts).encode() + b"\0"


class Fields:
    """A module's description. Each fact is read by itself, so that a failure costs only that one."""

    def __init__(self) -> None:
        self.parts: list[bytes] = []

    def add(self, tag: str, value: str | bytes) -> None:
        data = utf8(value) if isinstance(value, str) else bytes(memoryview(value))
        self.parts += [struct.pack("<cI", tag.encode(), len(data)), data, b"\0"]

    def attempt(self, what: str, read: Callable[[], None]) -> None:
        try:
            read()
        except Exception as error:
            self.add("!", f"{what} could not be read ({explain(error)})")

    def add_file(self, tag: str, path: str, content: str | bytes | None, note: str = "") -> None:
        self.add(tag, path)
        if content is None or len(content) > MAX_FILE_BYTES:
            self.add("?", note or "the file is larger than 32 MB")
        else:
            self.add("c", content.encode("utf-8", "replace") if isinstance(content, str) else content)


def read_file(path: str) -> tuple[bytes | None, str]:
    try:
        with open(path, "rb") as file:
            return file.read(MAX_FILE_BYTES + 1), ""
    except OSError as error:
        explain(error)
        return None, f"the file could not be read ({error.strerror})"


class Kernel:
    """One view of Triton's CompiledKernel and of Inductor's static kernel, which keeps far less."""

    def __init__(self, loader: FrameType, cubin_path: str) -> None:
        self.loaded = loader.f_locals["self"]
        self.static = not hasattr(self.loaded, "src")
        self.cubin_path = cubin_path
        # Reading a frame's locals keeps them alive until it returns, so the program's frames are left alone.
        owners = [
            frame.f_locals.get("self")
            for frame in callers(loader, 8)
            if frame.f_code.co_filename.endswith("triton_heuristics.py")
        ]
        self.result: Any = next((owner for owner in owners if is_a(owner, "CompileResult")), None)
        self.tuner: Any = next((owner for owner in owners if is_a(owner, "CachingAutotuner")), None)

    def function(self) -> Any:
        return self.tuner.fn if self.static else self.loaded.src.fn

    def types(self) -> dict[str, Any]:
        if not self.static:
            return {str(name): kind for name, kind in self.loaded.src.signature.items()}
        declared, fixed = self.result.compile_meta["signature"], self.loaded.full_constexprs
        names = self.loaded.arg_names
        return {n: "constexpr" if i in fixed else declared.get(n, "constexpr") for i, n in enumerate(names)}

    def constants(self) -> Any:
        if not self.static:
            return self.loaded.src.constants
        names, constants = self.loaded.arg_names, self.result.compile_meta["constants"]
        return {
            (names.index(key),) if isinstance(key, str) else key: value for key, value in constants.items()
        }

    def paths(self) -> list[str]:
        if not self.static:
            return [str(path) for path in self.loaded.metadata_group.values()]
        stem = self.cubin_path.removesuffix(".cubin")
        paths = [f"{stem}.{kind}" for kind in ("source", "ttir", "ttgir", "llir", "ptx", "cubin", "json")]
        return [path for path in paths if os.access(path, os.F_OK)]

    def metadata(self) -> str:
        for path in self.paths():
            if path.endswith(".json") and (content := read_file(path)[0]):
                return json.dumps(plain(json.loads(content)))
        if not self.static:
            return json.dumps(plain(self.loaded.metadata))
        known = {field: getattr(self.loaded, field) for field in ("hash", "name", "num_warps", "shared")}
        return json.dumps(known | {"num_stages": self.result.config.num_stages, "backend_name": "cuda"})


def add_signature(fields: Fields, kernel: Kernel) -> None:
    types = kernel.types()
    constants = kernel.result.compile_meta["constants"] if kernel.static else {}
    encoded = {name: encode(value) for name, value in constants.items() if name in types}
    # A named tuple of types would not marshal.
    fields.add("g", marshal.dumps((kernel.static, json.loads(json.dumps(list(types.items()))), encoded)))
    for name in types:
        fields.add("r", name)


def add_source_facts(fields: Fields, kernel: Kernel) -> None:
    facts: dict[str, Any] = {}
    readers: dict[str, Callable[[], Any]] = {
        "env": lambda: sys.modules["triton._C.libtriton"].get_cache_invalidating_env_vars(),
        "src_attrs": lambda: (
            kernel.result.compile_meta["configs"][0] if kernel.static else kernel.loaded.src.attrs
        ),
        # The cache_key property would parse the source if it had not been computed.
        "src_cache_key": lambda: kernel.function().hash,
        "src_constants": kernel.constants,
    }
    for name, read in readers.items():
        # Through JSON and back, so that a value which cannot be written fails by itself.
        fields.attempt(name, lambda: facts.update({name: json.loads(json.dumps(plain(read())))}))  # noqa: B023
    fields.add("a", json.dumps({name: value for name, value in facts.items() if value is not None}))


def add_pt_info(fields: Fields, kernel: Kernel) -> None:
    guards = sys.modules.get("torch._guards")
    trace = guards.CompileContext.current_trace_id() if guards else None
    # The autotuner's id may come from a cache that another process wrote, so the current one goes first.
    compile_id = trace.compile_id if trace else getattr(kernel.tuner, "compile_id", None)
    names = ("compiled_autograd_id", "frame_id", "frame_compile_id")
    info = {name: value for name in names if (value := getattr(compile_id, name, None)) is not None}
    if info:
        fields.add("i", json.dumps(info | ({"attempt": trace.attempt} if trace else {})))


def add_files(fields: Fields, kernel: Kernel) -> None:
    # Triton holds each stage in memory, which outlives a deleted cache.
    held = {} if kernel.static else dict(kernel.loaded.asm)
    paths = kernel.paths()
    for path in paths:
        content = held.get(path.rpartition(".")[2])
        fields.add_file("f", path, *((content, "") if type(content) in (str, bytes) else read_file(path)))
    if not any(path.endswith(".ttir") for path in paths) and kernel.static:
        fields.add("!", "Triton's cache holds no IR beside the cubin")


def jit_functions(root: Any, constants: Any) -> list[Any]:
    """The kernel, then every @triton.jit function that it names or was given, outside Triton itself."""
    found = [root]
    for function in found:
        code = getattr(function.fn, "__code__", None)
        names = code.co_names if code else ()
        named = [function.fn.__globals__.get(name) for name in names] + list(constants.values())
        for value in named:
            if type(value) is ModuleType and value.__name__.partition(".")[0] not in ("triton", "torch"):
                members = map(vars(value).get, names)
                named += [item for item in members if all(item is not seen for seen in named)]
            elif is_a(value, "JITFunction") and all(value is not seen for seen in found):
                found += [] if value.__module__.startswith("triton.") else [value]
    return found


def add_source(fields: Fields, kernel: Kernel) -> None:
    root = kernel.function()
    fields.add("s", "".join(root.raw_src))
    fields.add("l", str(root.starting_line_number))
    by_path: dict[str, list[Any]] = {}
    for function in jit_functions(root, kernel.constants()):
        # Inductor strips the Python function from a kernel that a worker process compiled.
        path = function.fn.__code__.co_filename if function.fn else kernel.tuner.filename
        by_path.setdefault(path, []).append(function)
    for path, functions in by_path.items():
        content, note = read_file(path)
        lines = [line.decode("utf-8", "replace") for line in (content or b"").splitlines()]
        for function in functions if content is not None else ():
            compiled = [line.rstrip("\r\n") for line in function.raw_src]
            if lines[function.starting_line_number - 1 :][: len(compiled)] != compiled:
                content, note = None, "the file changed after it was imported"
        fields.add_file("y", path, content, note)


def describe_module(cubin_path: bytes, wants_ir: bytes) -> bytes:
    fields = Fields()
    try:
        kernel = Kernel(sys._getframe(1), os.fsdecode(cubin_path))
        fields.add("h", kernel.loaded.hash)
        fields.add("n", kernel.loaded.name)
    except Exception as error:
        explain(error)
        return b""
    fields.attempt("the parameters", lambda: add_signature(fields, kernel))
    fields.attempt("the metadata", lambda: fields.add("m", kernel.metadata()))
    add_source_facts(fields, kernel)
    fields.attempt("pt_info", lambda: add_pt_info(fields, kernel))
    if wants_ir:
        fields.attempt("the IR", lambda: add_files(fields, kernel))
        fields.attempt("the source", lambda: add_source(fields, kernel))
    return b"".join(fields.parts)


def find_origin(path: bytes, line: bytes) -> bytes:
    """A count, then the user's frames behind a line of generated code, as torch's tracebacks show them."""
    try:
        cache = sys.modules["torch._inductor.codecache"].PyCodeCache
        frames = cache.stack_frames_for_code(os.fsdecode(path), int.from_bytes(line, "little")) or []
        packed = [
            struct.pack("<QQ", frame["line"], 0)
            + b"%s\0%s\0" % (utf8(frame["name"]), utf8(frame["filename"]))
            for frame in frames[:MAX_SEQUENCE_LENGTH]
        ]
        return bytes([len(packed)]) + b"".join(packed)
    except Exception as error:
        explain(error)
        return b""


class DriverParameters:
    """Steps through what the driver received, in step with the Python arguments."""

    def __init__(self, words: bytes) -> None:
        self.words = struct.unpack(f"<{len(words) // 8}Q", words)
        self.position = 0
        # A descriptor becomes a number of parameters that differs between versions and GPUs.
        self.exact = True

    def check(self, name: str, kind: Any, value: Any) -> None:
        if isinstance(kind, list):
            for item_kind, item in zip(kind, value, strict=True):
                self.check(name, item_kind, item)
        elif kind != "constexpr":
            if is_tensor(value):
                candidates = self.words[self.position : self.position + 1 if self.exact else None]
                if value.data_ptr() not in candidates:
                    raise ValueError(f"the pointer of {name} is not the one that the driver received")
            self.exact &= not kind.startswith("tensordesc")
            self.position += 1


def plan_arguments(signature: bytes, parameters: bytes, innermost: FrameType) -> bytes:
    static, types, constants = marshal.loads(signature)
    holder_name = "launcher" if static else "__call__"
    depth, holder = next(
        (d, f) for d, f in enumerate(callers(innermost, 3)) if f.f_code.co_name == holder_name
    )
    held, local_names = holder.f_locals, holder.f_code.co_varnames
    packed = () if static else held["args"]
    if len(packed) < len(types) and not static:
        raise ValueError("the launcher was given fewer values than the kernel has parameters")
    torch = sys.modules.get("torch")
    plain_tensors = (torch.Tensor, torch.nn.Parameter) if torch else (None, None)
    driver = DriverParameters(parameters)
    steps, values = [], []
    for index, (name, kind) in enumerate(types):
        if static and name not in local_names:
            values.append(constants[name])
            steps.append(STEP.pack(CONSTANT, NOT_IN_TUPLE, NO_DRIVER_PARAMETER, len(values[-1]), 0))
            continue
        # Whatever the launcher is given first, the kernel's own arguments come last.
        element = NOT_IN_TUPLE if static else len(packed) - len(types) + index
        value = held[name] if static else packed[element]
        position = driver.position
        driver.check(name, kind, value)
        values.append(encode(value))
        # A constexpr is the same at every launch, except that Triton takes 1, 1.0 and True for one value.
        fixed = kind == "constexpr" and values[-1][:1] in b"sj"
        is_pointer = type(value) in plain_tensors and driver.exact and driver.position == position + 1
        local = CONSTANT if fixed else local_names.index(name if static else "args")
        impl = getattr(value, "_cdata", 0) if is_pointer else 0
        pointer = (position if impl else NO_DRIVER_PARAMETER, len(values[-1]), impl)
        steps.append(STEP.pack(local, element, *pointer))
    reply = REPLY.pack(len(steps), depth, len(packed), driver.exact, *map(id, plain_tensors))
    return b"".join([reply, *steps, VALUES, *values])


def read_arguments(signature: bytes, parameters: bytes) -> bytes:
    try:
        torch = sys.modules.get("torch")
        # Otherwise the program's __torch_function__ code would see our reads.
        with torch._C.DisableTorchFunction() if torch else nullcontext():
            return plan_arguments(signature, parameters, sys._getframe(1))
    except Exception as error:
        note = f"the arguments could not be read ({explain(error)})"
        return bytes(REPLY.size) + NOTE + utf8(note) + b"\0"
