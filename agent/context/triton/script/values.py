"""Describes a Python value as tritonparse's tracer does, in the layout of agent/core/channel/values.h."""

import enum
import json
import math
import struct
from collections.abc import Callable, Mapping
from types import MemberDescriptorType, ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from careful import MAX_SEQUENCE_LENGTH, MAX_TEXT_CHARACTERS, explain, is_a, is_tensor, utf8

# A wrapper may refer to a whole model, and it is searched at every launch.
MAX_SEARCHED_VALUES = 200
Facts = dict[str, Any]


def is_from(value: object, package: str) -> bool:
    return any(str(base.__module__).partition(".")[0] == package for base in type(value).__mro__)


def stored(value: object) -> Facts:
    """The attributes that an object stores. Unlike getattr, this runs no property."""
    kind = type(value)
    found = dict(object.__getattribute__(value, "__dict__")) if kind.__dictoffset__ else {}
    for base in kind.__mro__:
        for name, slot in vars(base).items() if "__slots__" in vars(base) else ():
            try:
                found |= {name: slot.__get__(value)} if type(slot) is MemberDescriptorType else {}
            except AttributeError:
                continue
    return found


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
    is_tritons = is_from(value, "triton") or is_from(value, "triton_kernels")
    if hasattr(type(value), "__dataclass_fields__") and is_tritons:
        return {name: plain(getattr(value, name)) for name in value.__dataclass_fields__}
    if is_a(value, "Layout") and is_tritons:
        known = [name for name in ("initial_shape", "name") if hasattr(value, name)]
        return {"type": type(value).__name__} | {name: plain(getattr(value, name)) for name in known}
    if is_a(value, "AttrsDescriptor") and is_tritons:
        return plain(value.to_dict())
    if is_a(value, "dtype") and type(value).__module__.startswith("triton."):
        return f"triton.language.core.dtype('{value}')"
    return safe_text(value)


def tensor_facts(tensor: Any) -> Facts:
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


class Describer:
    """Describes one argument. A brief one gives only the shape and dtype of the tensors inside it."""

    def __init__(self, brief: bool) -> None:
        self.brief = brief
        self.enclosing: set[int] = set()
        self.left = MAX_SEARCHED_VALUES

    def describe(self, value: Any) -> Facts:
        kind = type(value)
        if is_tensor(value):
            facts = tensor_facts(value)
            return {key: facts[key] for key in ("type", "shape", "dtype")} if self.brief else facts
        if issubclass(kind, int | float):
            return {"type": kind.__name__, "value": plain(value)}
        if is_a(value, "TensorDescriptor"):
            return self.descriptor(value)
        if kind.__name__ in ("Tensor", "Storage") and is_from(value, "triton_kernels"):
            return self.kernels_tensor(value)
        if is_a(value, "TensorWrapper") and is_from(value, "triton"):
            base = self.describe(value.base)
            view: Facts = {key: base[key] for key in ("shape", "stride") if key in base}
            return {"type": kind.__name__, **view, "dtype": safe_text(value.dtype), "base": base}
        text = safe_text(value)
        facts = {
            "type": kind.__name__,
            "repr": text[:MAX_TEXT_CHARACTERS] + "..." * (len(text) > MAX_TEXT_CHARACTERS),
        }
        if issubclass(kind, tuple | list):
            elements = [self.describe(item) for item in value]
            return facts | ({"elements": elements} if holds_tensor(elements) else {})
        if text != f"<{kind.__name__} object>":
            return facts
        note = "the value is not recorded, since reading an unknown type could run the program's code"
        return facts | (self.wrapper(value) or {"_note": note})

    def descriptor(self, value: Any) -> Facts:
        facts: Facts = {"type": "TensorDescriptor"}
        # The reproducer would make a wrong tensor of any other base.
        facts |= (
            {"base": tensor_facts(value.base)}
            if is_tensor(value.base)
            else {"wrapped_base": self.describe(value.base)}
        )
        facts |= {field: plain(getattr(value, field)) for field in ("shape", "strides", "block_shape")}
        return facts | {"padding": plain(getattr(value, "padding", None) or "zero")}

    def kernels_tensor(self, value: Any) -> Facts:
        held = stored(value)
        facts: Facts = {"type": f"triton_kernels.tensor.{type(value).__name__}"}
        facts |= {
            name: plain(held[name]) for name in ("shape", "shape_max", "dtype", "layout") if name in held
        }
        return facts | {name: self.describe(held[name]) for name in ("storage", "data") if name in held}

    def is_small(self, value: Any) -> bool:
        """Counts a sequence's items, at any depth, against what may still be searched."""
        if not issubclass(type(value), tuple | list):
            return True
        if len(value) > self.left:
            return False
        self.left -= len(value)
        return all(map(self.is_small, value))

    def wrapper(self, value: Any) -> Facts:
        """The tensors within a dict or an object of the program's, or nothing if it holds none."""
        if id(value) in self.enclosing or type(value) is ModuleType or callable(value):
            return {}
        self.enclosing.add(id(value))
        held = dict(dict.items(value)) if issubclass(type(value), dict) else stored(value)
        found = {}
        for name, item in held.items():
            self.left -= 1
            if self.left < 0:
                break
            if self.is_small(item) and holds_tensor(facts := self.describe(item)):
                found[safe_text(name)] = facts
        self.enclosing.remove(id(value))
        shape = {"shape": plain(held["shape"])} if issubclass(type(held.get("shape")), tuple | list) else {}
        return shape | {"attributes": found} if found else {}


def holds_tensor(facts: Any) -> bool:
    if type(facts) is dict:
        return facts.get("type") == "tensor" or any(map(holds_tensor, facts.values()))
    return type(facts) is list and any(map(holds_tensor, facts))


def encode_facts(facts: Facts) -> bytes:
    return b"j" + json.dumps(facts, separators=(",", ":")).encode() + b"\0"


def is_int64(value: Any) -> bool:
    return type(value) is int and -(1 << 63) <= value < 1 << 63


def encode(value: Any, brief: bool = False) -> bytes:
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
        facts = Describer(brief).describe(value)
    except Exception as error:
        facts = {"type": kind.__name__, "repr": "<unreadable>", "_note": f"not recorded: {explain(error)}"}
    return encode_facts(facts)
