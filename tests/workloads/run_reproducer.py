"""Runs the reproducer argv[1], and saves the tensors of its last launch, by name, as argv[2]."""

import runpy
import sys

import torch
from triton.runtime.jit import JITFunction

script, destination = sys.argv[1:]
tensors = {}
launch = JITFunction.run


def watched(kernel, *arguments, **keywords):
    named = dict(zip(kernel.arg_names, arguments, strict=False)) | keywords
    tensors.update({name: value for name, value in named.items() if torch.is_tensor(value)})
    return launch(kernel, *arguments, **keywords)


JITFunction.run = watched
sys.argv = [script]
runpy.run_path(script, run_name="__main__")
torch.save({name: tensor.cpu() for name, tensor in tensors.items()}, destination)
