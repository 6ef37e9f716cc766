"""step_functions.py ORDER: calls all of step_library in each of 20 turns, and prints what the calls gave.

The library is imported "before" CUDA starts or "after". With "thread", another thread starts CUDA while the
main one waits. Each call launches a kernel whose duration tells which it was.
"""

import asyncio
import concurrent.futures
import inspect
import json
import os
import pickle
import sys
import traceback

TURNS = 20
CALLS = (
    "plain recursive failing coroutine generator closure base "
    "method own static of_class decorated model partial"
)


def run():
    import fake_cuda
    import step_library as library
    from step_library import Base, Model, model

    kernel = fake_cuda.kernel("k")
    work = {
        name: lambda ns=1000 + index: fake_cuda.launch(kernel, ns) for index, name in enumerate(CALLS.split())
    }
    bound_plain = early.get("plain", library.plain)
    results = []
    for turn in range(TURNS):
        results.append(bound_plain(work["plain"], turn, named=4))
        library.recursive(work["recursive"], 3)
        try:
            library.failing(work["failing"])
        except KeyError as error:
            frames = traceback.extract_tb(error.__traceback__)
            results.append([repr(error), sorted({(f.filename, f.name) for f in frames}), frames[-1].line])
        results.append(asyncio.run(library.coroutine(work["coroutine"], turn)))
        results.append(list(library.generator(work["generator"])))
        results.append(library.closure(work["closure"]))
        Base().method(work["base"])
        Base()(work["base"])
        model.method(work["method"])
        model.own(work["own"])
        Model.static(work["static"])
        model.of_class(work["of_class"])
        model.decorated(work=work["decorated"])
        model(work["model"])
        library.partial(work["partial"])
    results.append(library.plain(int, 1, 2, 3, named=4, other=6, first=7))
    for function in library.plain, library.coroutine, library.generator, Model.own:
        results.append([str(inspect.signature(function)), inspect.getsource(function)])
        results.append([inspect.iscoroutinefunction(function), inspect.isgeneratorfunction(function)])
        results.append(pickle.loads(pickle.dumps(function)) is function)
    fake_cuda.synchronize()
    print(json.dumps(results), flush=True)
    if sys.argv[1] != "thread" and os.fork() == 0:
        os._exit(library.plain(int, 0, named=0)[0])


early = {}
if sys.argv[1] != "after":
    from step_library import plain

    early["plain"] = plain
    # The interpreter specialises the calls that it has made often.
    for _ in range(1000):
        plain(int, 0, named=0)
if sys.argv[1] == "thread":
    concurrent.futures.ThreadPoolExecutor().submit(run).result()
else:
    run()
    assert os.wait()[1] == 0
