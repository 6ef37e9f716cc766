"""Lists the tensors that a launch is given, for agent/driver/inputs/ to read."""

import marshal
import struct
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from types import FrameType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from careful import callers, explain, utf8
    from values import Describer, Facts

MAX_DIMENSIONS = 16
# struct tp_input_tensor.
INPUT = struct.Struct(f"<32s16sQqII{2 * MAX_DIMENSIONS}q")


def tensors_in(facts: Any) -> Iterator[Facts]:
    if type(facts) is dict and facts.get("type") == "tensor":
        yield facts
    elif type(facts) in (dict, list):
        for item in facts.values() if type(facts) is dict else facts:
            yield from tensors_in(item)


def pack_input(tensor: Facts) -> bytes:
    shape, unused = tensor["shape"], [0] * (MAX_DIMENSIONS - len(tensor["shape"]))
    kind = utf8(tensor["dtype"])[:31], utf8(tensor["device"])[:15]
    place = int(tensor["data_ptr"], 16), tensor["storage_offset"], tensor["element_size"], len(shape)
    return INPUT.pack(*kind, *place, *shape, *unused, *tensor["stride"], *unused)


def launch_values(signature: bytes, innermost: FrameType) -> list[Any]:
    static, declared, _ = marshal.loads(signature)
    holder_name = "launcher" if static else "__call__"
    held = next(frame for frame in callers(innermost, 3) if frame.f_code.co_name == holder_name).f_locals
    if static:
        return [held.get(name) for name, _, _ in declared]
    return [held["args"][-from_end] for _, _, from_end in declared if from_end]


def list_inputs(signature: bytes, _: bytes) -> bytes:
    try:
        torch = sys.modules.get("torch")
        with torch._C.DisableTorchFunction() if torch else nullcontext():
            described = [
                Describer(False).describe(value) for value in launch_values(signature, sys._getframe(1))
            ]
        tensors = (tensor for tensor in tensors_in(described) if len(tensor["shape"]) <= MAX_DIMENSIONS)
        return b"".join(dict.fromkeys(map(pack_input, tensors)))
    except Exception as error:
        explain(error)
        return b""
