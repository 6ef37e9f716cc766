"""Calls a profiler plugin in the order in which NCCL does, around launches on the fake driver."""

import collections
import ctypes
import itertools
import struct
import threading
from ctypes import CFUNCTYPE, byref, c_char_p, c_int, c_uint64, c_void_p

import fake_cuda

PLAN, COLLECTIVE, TRANSFER = 1, 2, 4
GROUP_CALL, COLLECTIVE_CALL, TRANSFER_CALL, KERNEL_LAUNCH = 1 << 8, 1 << 9, 1 << 10, 1 << 11
KERNEL_CHANNEL, KERNEL_PHASE = 1 << 6, 1 << 15
GROUP_CLOSING = 24
SIZES = {"ncclInt8": 1, "ncclBfloat16": 2, "ncclFloat32": 4}
KERNEL = fake_cuda.kernel("ncclDevKernel_Generic")

Operation = collections.namedtuple("Operation", "function count type peer", defaults=[256, "ncclFloat32", 0])
texts = {}


def text(value):
    return ctypes.addressof(texts.setdefault(value, ctypes.create_string_buffer(value.encode())))


def is_transfer(operation):
    return operation.function in ("Send", "Recv")


def plugin_variable():
    # os.environ does not follow the C library's setenv.
    getenv = ctypes.CDLL(None).getenv
    getenv.restype = c_char_p
    return (getenv(b"NCCL_PROFILER_PLUGIN") or b"").decode()


class Plugin:
    def __init__(self, newest=5):
        dlsym = ctypes.CDLL(None).dlsym
        dlsym.restype = c_void_p
        library = c_void_p(ctypes.CDLL(plugin_variable())._handle)
        tables = (
            (version, dlsym(library, b"ncclProfiler_v%d" % version)) for version in range(newest, 0, -1)
        )
        self.version, address = next((entry for entry in tables if entry[1]), (0, None))
        # NCCL's mask is a global, which outlives every object of the program.
        calloc = ctypes.CDLL(None).calloc
        calloc.restype = c_void_p
        self.mask = c_int.from_address(calloc(1, ctypes.sizeof(c_int)))
        self.override = None
        # NCCL 2.32 writes an operator's mask again before each use, and clears it with the last communicator.
        self.owns_mask = newest >= 8
        self.communicators = 0
        self.last_collective_call = c_void_p()
        if address:
            name, *functions = (c_void_p * 6).from_address(address)
            self.name = ctypes.string_at(name).decode()
            self.open, self.start, self.stop, self.change, self.close = map(CFUNCTYPE(c_int), functions)

    def replace_mask(self, mask):
        """As ncclras does."""
        self.mask.value = self.override = mask

    def current_mask(self):
        if self.owns_mask and self.override is not None:
            self.mask.value = self.override
        return self.mask.value


class Communicator:
    def __init__(self, plugin, identity, size, rank, stream=None, unplanned=()):
        """The functions in unplanned get only their call's event, as a broadcast does from NCCL 2.29.2 on."""
        self.plugin, self.stream, self.context = plugin, stream, c_void_p()
        self.unplanned, self.wishes = unplanned, 0
        self.sequences = collections.defaultdict(itertools.count)
        mask, identity = byref(plugin.mask), c_uint64(identity)
        middle = (identity, mask, b"group") if plugin.version >= 5 else (mask, b"group", identity)
        plugin.communicators += 1
        plugin.open(byref(self.context), *middle, 1, size, rank, None)
        if plugin.mask.value & KERNEL_PHASE:
            plugin.mask.value |= KERNEL_CHANNEL
        if plugin.override is not None:
            plugin.mask.value = plugin.override

    def close(self):
        self.plugin.close(self.context)
        self.plugin.communicators -= 1
        if self.plugin.owns_mask and not self.plugin.communicators:
            self.plugin.mask.value = 0

    def start(self, kind, wanted_by, parent=None, layout="", *values):
        handle = c_void_p()
        if self.wishes & (kind | wanted_by) and (kind < GROUP_CALL or self.plugin.version >= 5):
            # Version 4 has one byte for the type, and leaves the next seven as they are.
            kind |= 0 if self.plugin.version >= 5 else 0xABCDEF00
            event = struct.pack(f"QPi0P{layout}", kind, parent and parent.value or 0, 0, *values)
            self.plugin.start(self.context, byref(handle), ctypes.create_string_buffer(event, 128))
        return handle

    def stop(self, handle):
        if handle:
            self.plugin.stop(handle)

    def ask(self, group, operation):
        kind, planned = (TRANSFER_CALL, TRANSFER) if is_transfer(operation) else (COLLECTIVE_CALL, COLLECTIVE)
        root = -1 if is_transfer(operation) else operation.peer
        facts = text(operation.function), operation.count, text(operation.type), root
        handle = self.start(kind, planned | KERNEL_CHANNEL, group, "PNPi", *facts)
        # NCCL keeps a collective call's handle until the next such event, and ends it again meanwhile.
        if kind == COLLECTIVE_CALL:
            if not self.wishes & (kind | planned | KERNEL_CHANNEL):
                handle = self.plugin.last_collective_call
            self.plugin.last_collective_call = handle
        self.stop(handle)
        return handle

    def plan(self, calls):
        plan = self.start(PLAN, COLLECTIVE | TRANSFER | KERNEL_CHANNEL)
        for (function, count, kind, peer), call in calls:
            parent = call if self.plugin.version >= 5 else plan
            if function in ("Send", "Recv"):
                facts = text(function), 0, text(kind), count, peer
                self.stop(self.start(TRANSFER, KERNEL_CHANNEL, parent, "PPPNi", *facts))
                continue
            in_bytes = function in ("AllGather", "Broadcast")
            amount = (count * SIZES[kind], peer, text("ncclInt8")) if in_bytes else (count, peer, text(kind))
            facts = next(self.sequences[function]), text(function), 0, 0, *amount
            self.stop(self.start(COLLECTIVE, KERNEL_CHANNEL, parent, "QPPPNiP", *facts))
        self.stop(plan)

    def plan_elsewhere(self, calls):
        thread = threading.Thread(target=self.plan, args=[calls])
        thread.start()
        thread.join()

    def run(self, *operations, ns=1000, kernels=1, deferred=False, in_group=None, nested=False):
        """One group, whose last act is in_group. If deferred, it returns what plan_elsewhere needs each time
        before the kernel runs. If each call is nested in a group of its own, as PyTorch's sends are, NCCL
        miscounts the depth and ends the group's event before it launches anything."""
        self.wishes = self.plugin.current_mask()
        group = self.start(GROUP_CALL, ~0)
        calls = [(operation, self.ask(group, operation)) for operation in operations]
        if in_group:
            in_group()
        if group:
            self.plugin.change(group, GROUP_CLOSING, None)
        if nested:
            self.stop(group)
        for kernel in range(kernels):
            planned = self.with_plan(calls[kernel::kernels])
            launch = self.start(KERNEL_LAUNCH, 0, group) if planned else None
            fake_cuda.launch(KERNEL, ns, stream=self.stream)
            self.stop(launch)
            if planned and not deferred:
                self.plan(planned)
        self.stop(group)
        return self.with_plan(calls)

    def with_plan(self, calls):
        return [(operation, call) for operation, call in calls if operation.function not in self.unplanned]
