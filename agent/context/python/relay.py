"""Code for a function that calls a copy of that function, for the agent to hook. See hooks.h.

CPython 3.11 calls a Python function without its vectorcall, unless the call has *arguments. And a coroutine
does its work after its call has returned. The relay has the function's parameters, name, file and first line,
so inspect says the same of it, and torch.compile can trace through it.
"""

from types import CodeType, FunctionType

CO_VARARGS, CO_VARKEYWORDS, CO_COROUTINE = 0x4, 0x8, 0x80


def parameters_and_arguments(code: CodeType) -> tuple[str, str]:
    names = iter(code.co_varnames)
    positional = [next(names) for _ in range(code.co_argcount)]
    named = [next(names) for _ in range(code.co_kwonlyargcount)]
    rest = [f"*{next(names)}"] if code.co_flags & CO_VARARGS else []
    other_named = [f"**{next(names)}"] if code.co_flags & CO_VARKEYWORDS else []
    arguments = [*positional, *(rest or ["*()"]), *(f"{name}={name}" for name in named), *other_named]
    if code.co_posonlyargcount:
        positional.insert(code.co_posonlyargcount, "/")
    star = rest or (["*"] if named else [])
    return ", ".join([*positional, *star, *named, *other_named]), ", ".join(arguments)


def inner_code(code: CodeType) -> CodeType:
    return next(constant for constant in code.co_consts if isinstance(constant, CodeType))


def enclosure() -> object:
    """Its hook answers for it, unless it has been pickled into another process."""
    import contextlib

    return contextlib.nullcontext()


def make_relay(function: FunctionType) -> tuple[CodeType, object] | None:
    """Returns the function's new code, and what that calls: the copy, or for a coroutine its enclosure."""
    code, names = function.__code__, function.__globals__
    copy = FunctionType(code, names, function.__name__, None, function.__closure__)
    copy.__qualname__ = function.__qualname__
    copy_name, enclosure_name = f"__tpagent_{id(copy):x}__", f"__tpagent_{id(copy):x}_enclosure__"
    parameters, arguments = parameters_and_arguments(code)
    # A function's code must have as many free variables as its closure has cells.
    free = "".join(f"{name}, " for name in code.co_freevars)
    call = f"{copy_name}({arguments})"
    is_coroutine = code.co_flags & CO_COROUTINE
    body = f"with {enclosure_name}(*()): return await {call}" if is_coroutine else f"return {call}"
    keyword = "async def" if is_coroutine else "def"
    source = f"def outer({free}):\n {keyword} relay({parameters}):\n  {body}\n  ({free})"
    try:
        relay = inner_code(inner_code(compile(source, code.co_filename, "exec", dont_inherit=True)))
    except SyntaxError:
        # Generated code may have parameters that cannot be spelled.
        return None
    names[copy_name] = copy
    if is_coroutine:
        names[enclosure_name] = enclosure
    return in_place_of(code, relay), names[enclosure_name if is_coroutine else copy_name]


def in_place_of(code: CodeType, relay: CodeType) -> CodeType:
    """Every instruction gets the first line, in an entry of its own, by which frame.h knows a relay."""
    length = len(relay.co_code)
    relay = relay.replace(co_name=code.co_name, co_firstlineno=code.co_firstlineno)
    if hasattr(code, "co_qualname"):
        return relay.replace(co_qualname=code.co_qualname, co_linetable=b"\xe8\0" * (length // 2))
    return relay.replace(co_linetable=b"\2\0" * (length // 2))
