"""Describes the kernel that Triton or Inductor is loading, in the fields of agent/core/channel/fields.h."""

import json
import marshal
import os
import struct
import sys
from collections.abc import Callable
from types import FrameType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from careful import MAX_FILE_BYTES, callers, explain, is_a, read_file, utf8
    from models import note_model
    from sources import compiled_file, compiled_lines, jit_functions
    from values import encode, plain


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


class Kernel:
    """One view of Triton's CompiledKernel and of Inductor's static kernel, which keeps far less."""

    def __init__(self, loaded: Any, owners: list[Any], cubin_path: str) -> None:
        self.loaded = loaded
        self.static = not hasattr(self.loaded, "src")
        self.cubin_path = cubin_path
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

    def fixed_values(self) -> dict[str, Any]:
        """The constants that go by name: Inductor's, and all of Triton 3.2's."""
        constants = (
            self.result.compile_meta["constants"]
            if self.static
            else getattr(self.loaded.src, "constants", {})
        )
        return {name: value for name, value in constants.items() if type(name) is str}

    def constants(self) -> Any:
        if not self.static:
            return self.loaded.src.constants
        names, constants = self.loaded.arg_names, self.result.compile_meta["constants"]
        return {
            (names.index(key),) if isinstance(key, str) else key: value for key, value in constants.items()
        }

    def files(self) -> dict[str, str | bytes | None]:
        """Each stage's path, and its content if that is in memory, where it outlives a deleted cache."""
        if self.static:
            stem = self.cubin_path.removesuffix(".cubin")
            paths = [f"{stem}.{kind}" for kind in ("source", "ttir", "ttgir", "llir", "ptx", "cubin", "json")]
            return {path: None for path in paths if os.access(path, os.F_OK)}
        held = {kind: text for kind, text in self.loaded.asm.items() if type(text) in (str, bytes)}
        if hasattr(self.loaded, "metadata_group"):
            return {
                str(path): held.get(str(path).rpartition(".")[2])
                for path in self.loaded.metadata_group.values()
            }
        # Before 3.5, a kernel forgets where its files are.
        held["json"] = json.dumps(plain(self.loaded.metadata))
        return {f"{self.loaded.name}.{kind}": content for kind, content in held.items()}

    def metadata(self) -> str:
        for path, held in self.files().items():
            if path.endswith(".json") and (content := held or read_file(path)[0]):
                return json.dumps(plain(json.loads(content)))
        if not self.static:
            return json.dumps(plain(self.loaded.metadata))
        known = {field: getattr(self.loaded, field) for field in ("hash", "name", "num_warps", "shared")}
        return json.dumps(known | {"num_stages": self.result.config.num_stages, "backend_name": "cuda"})


def locals_named(name: str, innermost: FrameType, *files: str) -> list[Any]:
    # Reading a frame's locals keeps them alive until it returns, so the program's frames are left alone.
    frames = (frame for frame in callers(innermost, 8) if frame.f_code.co_filename.endswith(files))
    return [frame.f_locals.get(name) for frame in frames]


def loading_kernel(loader: FrameType, cubin_path: bytes) -> Kernel:
    owners = locals_named("self", loader, "triton_heuristics.py")
    return Kernel(loader.f_locals["self"], owners, os.fsdecode(cubin_path))


def launched_kernel(launcher: FrameType, handle: bytes) -> Kernel:
    """A launcher does not know its kernel. One of its callers holds that, and the handle tells which."""
    tuners = locals_named("self", launcher, "triton_heuristics.py")
    candidates = [(r.kernel, [r, tuner]) for tuner in tuners for r in getattr(tuner, "compile_results", ())]
    for name, file in (("kernel", "triton/runtime/jit.py"), ("self", "triton/compiler/compiler.py")):
        candidates += [(loaded, []) for loaded in locals_named(name, launcher, file)]
    function = int.from_bytes(handle, sys.byteorder)
    loaded, owners = next(pair for pair in candidates if getattr(pair[0], "function", None) == function)
    kernel = Kernel(loaded, owners, "")
    if kernel.static:
        # The kernel forgets its path once it is loaded.
        runtime = sys.modules["torch._inductor.runtime.runtime_utils"]
        folder = runtime.triton_cache_dir(kernel.result.compile_meta.get("device", 0))
        key = runtime.triton_hash_to_path_key(loaded.hash)
        kernel.cubin_path = os.path.join(folder, key, f"{loaded.name}.cubin")
    return kernel


def add_signature(fields: Fields, kernel: Kernel) -> None:
    """For each parameter: its name, its type for the driver, and how far from the end the launcher has it."""
    types, fixed = kernel.types(), kernel.fixed_values()
    from_end = {name: len(types) - index for index, name in enumerate(types)}
    names = list(types)
    if not kernel.static and fixed:
        # Triton 3.2 gives its launcher no constexpr. A None or a 1 reaches the launcher but not the driver.
        names, types = kernel.function().arg_names, types | dict.fromkeys(fixed, "constexpr")
    # Through JSON, because a named tuple of types would not marshal.
    parameters = json.loads(json.dumps([(name, types[name], from_end.get(name)) for name in names]))
    encoded = {name: encode(value) for name, value in fixed.items() if name in types}
    fields.add("g", marshal.dumps((kernel.static, parameters, encoded)))
    for name in names:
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
    files = kernel.files()
    for path, held in files.items():
        fields.add_file("f", path, *(read_file(path) if held is None else (held, "")))
    if not any(path.endswith(".ttir") for path in files) and kernel.static:
        fields.add("!", "Triton's cache holds no IR beside the cubin")


def add_source(fields: Fields, kernel: Kernel) -> None:
    root = kernel.function()
    by_path: dict[str, list[Any]] = {}
    for function in jit_functions(root, kernel.constants()):
        # Inductor strips the Python function from a kernel that a worker process compiled.
        path = function.fn.__code__.co_filename if function.fn else kernel.tuner.filename
        by_path.setdefault(path, []).append(function)
    files = {path: compiled_file(path, functions) for path, functions in by_path.items()}
    own_file, _ = next(iter(files.values()))
    lines = root.raw_src if hasattr(root, "raw_src") else compiled_lines(root, own_file or b"")
    fields.add("s", "".join(lines or root.src))
    fields.add("l", str(root.starting_line_number))
    if not lines:
        fields.add("!", "the decorators could not be read, and the source's first line is theirs")
    for path, (content, note) in files.items():
        fields.add_file("y", path, content, note)


def identify(find: Callable[[], Kernel], fields: Fields) -> Kernel | None:
    try:
        kernel = find()
        digest, name = kernel.loaded.hash, kernel.loaded.name
    except Exception as error:
        explain(error)
        return None
    fields.add("h", digest)
    fields.add("n", name)
    return kernel


def describe(find: Callable[[], Kernel], caller: FrameType, wants_ir: bytes) -> bytes:
    fields = Fields()
    kernel = identify(find, fields)
    if not kernel:
        return b""
    note_model(caller)
    fields.attempt("the parameters", lambda: add_signature(fields, kernel))
    fields.attempt("the metadata", lambda: fields.add("m", kernel.metadata()))
    add_source_facts(fields, kernel)
    fields.attempt("pt_info", lambda: add_pt_info(fields, kernel))
    if wants_ir:
        fields.attempt("the IR", lambda: add_files(fields, kernel))
        fields.attempt("the source", lambda: add_source(fields, kernel))
    return b"".join(fields.parts)


def describe_module(cubin_path: bytes, wants_ir: bytes) -> bytes:
    loader = sys._getframe(1)
    return describe(lambda: loading_kernel(loader, cubin_path), loader, wants_ir)


def describe_launched(handle: bytes, wants_ir: bytes) -> bytes:
    launcher = sys._getframe(1)
    return describe(lambda: launched_kernel(launcher, handle), launcher, wants_ir)


def identify_launched(handle: bytes, _wants_ir: bytes) -> bytes:
    launcher, fields = sys._getframe(1), Fields()
    identify(lambda: launched_kernel(launcher, handle), fields)
    return b"".join(fields.parts)
