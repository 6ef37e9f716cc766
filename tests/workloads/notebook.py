"""Runs cells as IPython does: their text is in linecache, under a name that is no file."""

import linecache

CELLS = [
    "import torch, triton\nimport triton.language as tl\n@triton.jit\ndef halved(x):\n    return x / 2\n",
    "@triton.jit\ndef halve(pair):\n    tl.store(pair[1][0], halved(tl.load(pair[0])))\n",
    "a, b = torch.ones(3, 5).cuda(), torch.ones(4, 2, dtype=torch.int16).cuda()\n"
    "halve[(1,)]((a, (triton.reinterpret(b, tl.float16),)))\n",
    "product = a @ a.T\ntorch.cuda.synchronize()\n",
]
names = {"__name__": "__main__"}
for number, text in enumerate(CELLS):
    name = f"<ipython-input-{number}-77aa>"
    linecache.cache[name] = (len(text), None, text.splitlines(keepends=True), name)
    exec(compile(text, name, "exec"), names)
