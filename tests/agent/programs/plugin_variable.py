"""Prints the name of the profiler plugin that NCCL would find in the environment."""

from fake_nccl import plugin_variable

print(plugin_variable())
