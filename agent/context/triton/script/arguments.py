"""Reads a launch's arguments from its launcher's frame, and plans how ../arguments.c reads later ones."""

import marshal
import struct
import sys
from contextlib import nullcontext
from types import FrameType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from careful import callers, explain, is_tensor, utf8
    from values import encode, encode_facts

VALUES, NOTE = b"\2", b"\3"
CONSTANT = NOT_IN_TUPLE = NO_DRIVER_PARAMETER = -1
REPLY = struct.Struct("<4I2Q")
STEP = struct.Struct("<3iIQ")
# TP_MAX_ARGUMENT_BYTES, less the byte of the form.
ROOM = 6143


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


def shorten(values: list[bytes], described: dict[int, Any]) -> None:
    """Fits the values into their record. The largest lose first their details, and then everything."""
    for keeps_shapes in (True, False):
        for index in sorted(described, key=lambda index: -len(values[index])):
            if sum(map(len, values)) <= ROOM:
                return
            value = described[index]
            too_large = {"type": type(value).__name__, "_note": "the value takes more than 6 kB to describe"}
            values[index] = encode(value, brief=True) if keeps_shapes else encode_facts(too_large)


def plan_arguments(signature: bytes, parameters: bytes, innermost: FrameType) -> bytes:
    static, declared, constants = marshal.loads(signature)
    holder_name = "launcher" if static else "__call__"
    depth, holder = next(
        (d, f) for d, f in enumerate(callers(innermost, 3)) if f.f_code.co_name == holder_name
    )
    held, local_names = holder.f_locals, holder.f_code.co_varnames
    packed = () if static else held["args"]
    if not static and len(packed) < max((from_end or 0 for _, _, from_end in declared), default=0):
        raise ValueError("the launcher was given fewer values than the kernel has parameters")
    torch = sys.modules.get("torch")
    plain_tensors = (torch.Tensor, torch.nn.Parameter) if torch else (None, None)
    driver = DriverParameters(parameters)
    steps, values = [], []
    described: dict[int, Any] = {}
    for name, kind, from_end in declared:
        if (name not in local_names) if static else from_end is None:
            values.append(constants[name])
            steps.append(STEP.pack(CONSTANT, NOT_IN_TUPLE, NO_DRIVER_PARAMETER, len(values[-1]), 0))
            continue
        # Whatever the launcher is given first, the kernel's own arguments come last.
        element = NOT_IN_TUPLE if static else len(packed) - from_end
        value = held[name] if static else packed[element]
        position = driver.position
        driver.check(name, kind, value)
        values.append(encode(value))
        described |= {len(values) - 1: value} if values[-1][:1] == b"j" else {}
        # A constexpr is the same at every launch, except that Triton takes 1, 1.0 and True for one value.
        fixed = kind == "constexpr" and values[-1][:1] in b"sj"
        is_pointer = type(value) in plain_tensors and driver.exact and driver.position == position + 1
        local = CONSTANT if fixed else local_names.index(name if static else "args")
        impl = getattr(value, "_cdata", 0) if is_pointer else 0
        pointer = (position if impl else NO_DRIVER_PARAMETER, len(values[-1]), impl)
        steps.append(STEP.pack(local, element, *pointer))
    has_plan = driver.exact and sum(map(len, values)) <= ROOM
    shorten(values, described)
    reply = REPLY.pack(len(steps), depth, len(packed), has_plan, *map(id, plain_tensors))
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
