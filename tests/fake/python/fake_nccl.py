"""Calls a profiler plugin in the order in which NCCL 2.28 does, around launches on the fake driver."""

import collections
import ctypes
import itertools
import struct
import threading
from ctypes import CFUNCTYPE, byref, c_char_p, c_int, c_uint64, c_void_p

import fake_cuda

PLAN, COLLECTIVE, TRANSFER = 1, 2, 4
GROUP_CALL, COLLECTIVE_CALL, TRANSFER_CALL, KERNEL_LAUNCH = 1 << 8, 1 << 9, 1 << 10, 1 << 11
SIZES = {"ncclInt8": 1, "ncclBfloat16": 2, "ncclFloat32": 4}
KERNEL = fake_cuda.kernel("ncclDevKernel_Generic")

Operation = collections.namedtuple("Operation", "function count type peer", defaults=[256, "ncclFloat32", 0])
texts = {}


def text(value):
    return ctypes.addressof(texts.setdefault(value, ctypes.create_string_buffer(value.encode())))


def is_transfer(operation):
    return operation.function in ("Send", "Recv")


class Plugin:
    def __init__(self, newest=5):
        # os.environ does not follow the C library's setenv.
        getenv = ctypes.CDLL(None).getenv
        getenv.restype = c_char_p
        dlsym = ctypes.CDLL(None).dlsym
        dlsym.restype = c_void_p
        library = c_void_p(ctypes.CDLL(getenv(b"NCCL_PROFILER_PLUGIN").decode())._handle)
        tables = (
            (version, dlsym(library, b"ncclProfiler_v%d" % version)) for version in range(newest, 0, -1)
        )
        self.version, address = next((entry for entry in tables if entry[1]), (0, None))
        self.mask = c_int()
        if address:
            name, *functions = (c_void_p * 6).from_address(address)
            self.name = ctypes.string_at(name).decode()
            self.open, self.start, self.stop, _, self.close = map(CFUNCTYPE(c_int), functions)


class Communicator:
    def __init__(self, plugin, identity, size, rank, stream=None):
        self.plugin, self.stream, self.context = plugin, stream, c_void_p()
        self.sequences = collections.defaultdict(itertools.count)
        mask, identity = byref(plugin.mask), c_uint64(identity)
        middle = (identity, mask, b"group") if plugin.version >= 5 else (mask, b"group", identity)
        plugin.open(byref(self.context), *middle, 1, size, rank, None)

    def close(self):
        self.plugin.close(self.context)

    def start(self, kind, wanted_by, parent=None, layout="", *values):
        handle = c_void_p()
        if self.plugin.mask.value & (kind | wanted_by) and (kind < GROUP_CALL or self.plugin.version >= 5):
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
        handle = self.start(kind, planned, group, "PNPi", *facts)
        self.stop(handle)
        return handle

    def plan(self, calls):
        plan = self.start(PLAN, COLLECTIVE | TRANSFER)
        for (function, count, kind, peer), call in calls:
            parent = call if self.plugin.version >= 5 else plan
            if function in ("Send", "Recv"):
                facts = text(function), 0, text(kind), count, peer
                self.stop(self.start(TRANSFER, 0, parent, "PPPNi", *facts))
                continue
            in_bytes = function in ("AllGather", "Broadcast")
            amount = (count * SIZES[kind], peer, text("ncclInt8")) if in_bytes else (count, peer, text(kind))
            facts = next(self.sequences[function]), text(function), 0, 0, *amount
            self.stop(self.start(COLLECTIVE, 0, parent, "QPPPNiP", *facts))
        self.stop(plan)

    def plan_elsewhere(self, calls):
        thread = threading.Thread(target=self.plan, args=[calls])
        thread.start()
        thread.join()

    def run(self, *operations, ns=1000, kernels=1, deferred=False):
        """One group. If deferred, it returns what plan_elsewhere needs each time before the kernel runs."""
        group = self.start(GROUP_CALL, ~0)
        calls = [(operation, self.ask(group, operation)) for operation in operations]
        for kernel in range(kernels):
            launch = self.start(KERNEL_LAUNCH, 0, group)
            fake_cuda.launch(KERNEL, ns, stream=self.stream)
            self.stop(launch)
            if not deferred:
                self.plan(calls[kernel::kernels])
        self.stop(group)
        return calls
