"""Launches from code that is in linecache and not on disk, as IPython's is."""

import linecache

import fake_cuda

names = {"launch": fake_cuda.launch, "kernel": fake_cuda.kernel("k")}


def run_cell(name, text):
    linecache.cache[name] = (len(text), None, text.splitlines(keepends=True), name)
    exec(compile(text, name, "exec"), names)


run_cell("/no/such/folder/1.py", "def step():\n    launch(kernel)  # é\n")
run_cell("<ipython-input-2-9c>", "\n\nstep()\n")
run_cell("<edited>", "launch(kernel, 1)")
run_cell("<edited>", "\nlaunch(kernel, ns=2)")
run_cell("<string>", "launch(kernel, 3)")
exec(compile("launch(kernel, 4)", "<unknown>", "exec"), names)
fake_cuda.synchronize()
