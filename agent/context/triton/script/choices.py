"""Reads what Triton's autotuner has just measured and chosen, for ../choices.c."""

import json
import struct
import sys
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from careful import callers, explain, is_a, utf8
    from modules import locals_named
    from values import plain, safe_text

# The agent compares addresses, which no other code may take over.
autotuner_codes: dict[int, CodeType] = {}


def find_autotuner(_first: bytes, _second: bytes) -> bytes:
    try:
        code = sys.modules["triton.runtime.autotuner"].Autotuner.run.__code__
        autotuner_codes[id(code)] = code
        # Only a key without a configuration binds the first. The second is bound after the trials.
        names = ("benchmark" if "benchmark" in code.co_varnames else "timings", "config")
        return struct.pack("<Q2I", id(code), *map(code.co_varnames.index, names))
    except Exception as error:
        explain(error)
        return b""


def config_text(config: Any) -> str:
    """Triton's own text, from a copy that has nothing of the program's to run."""
    harmless = object.__new__(sys.modules["triton.runtime.autotuner"].Config)
    vars(harmless).update(vars(config), kwargs={name: safe_text(v) for name, v in config.kwargs.items()})
    return str(harmless)


def choice_json(launcher: FrameType) -> str:
    """Empty where a hook of the configuration launches another kernel first."""
    held = next(frame for frame in callers(launcher, 8) if id(frame.f_code) in autotuner_codes).f_locals
    tuner = function = held["self"]
    while not is_a(function, "JITFunction"):
        function = function.fn
    if not any(function is owner for owner in locals_named("self", launcher, "triton/runtime/jit.py")):
        return ""
    timings = {config_text(config): plain(times) for config, times in tuner.configs_timings.items()}
    cache_hit = bool(held["used_cached_result"])
    facts = {
        "kernel_name": function.fn.__name__,
        "cache_key": function.hash,
        "best_config": config_text(held["config"]),
        "configs_timings": timings,
        # After a hit, bench_time is that of an earlier key, if there was one.
        "duration": 0 if cache_hit else tuner.bench_time,
        "cache_hit": cache_hit,
        "autotune_key": safe_text(held["key"]),
    }
    return json.dumps(facts)


def describe_choice(_first: bytes, _second: bytes) -> bytes:
    try:
        return utf8(choice_json(sys._getframe(1))) + b"\0"
    except Exception as error:
        explain(error)
        return b""
