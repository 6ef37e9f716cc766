"""A synthetic program whose host runs ahead of its GPU, as a real one does."""

from support.traces import SAMPLE_PERIOD_NS, Trace

US, MS = 1000, 1_000_000
MAIN = ("/app/train.py", 90, "main", "step(batch)")
TORCH = "/venv/lib/python3.12/site-packages/torch"
MODULE_CALL = (f"{TORCH}/nn/modules/module.py", 1700, "_call_impl", "")
OPTIMIZER = (f"{TORCH}/optim/adamw.py", 200, "step", "")
# From a call's start to that of its work on an idle GPU, and what the call takes.
LAUNCH_NS = 5 * US


def at(function, line, *inner):
    return [MAIN, ("/app/train.py", line, function, f"{function}_{line}()"), *inner]


class Machine:
    """Drives a Process of support.traces. now_ns is the host's time, and gpu_ns the end of queued work."""

    def __init__(self, process):
        self.process, self.gpu_ns, self.kernels, self.graphs = process, {}, {}, {}

    @property
    def now_ns(self):
        return self.process.now_ns

    def kernel(self, name):
        if name not in self.kernels:
            self.kernels[name] = self.process.kernel(name, lazy=True)
        return self.kernels[name]

    def queue(self, duration_ns, lane):
        start_ns = max(self.now_ns + LAUNCH_NS, self.gpu_ns.get(lane, 0))
        self.gpu_ns[lane] = start_ns + duration_ns
        return start_ns

    def launch(self, name, duration_ns, stack=(), *, device=0, stream=0, blocks=1, **context):
        process, grid = self.process, [blocks, 1, 1]
        correlation = process.call(self.kernel(name), stack=stack, stream=stream, **context)
        called_ns, start_ns = self.now_ns, self.queue(duration_ns, (device, stream))
        process.execute(
            name, duration_ns, correlation=correlation, start_ns=start_ns, device=device, grid=grid
        )
        process.now_ns = called_ns + LAUNCH_NS - 100

    def capture(self, graph, durations_ns, stack):
        self.graphs[graph] = []
        for index, duration_ns in enumerate(durations_ns):
            self.graphs[graph].append(
                self.process.capture(self.kernel(f"node{index}"), duration_ns, stack=stack)
            )
            self.process.now_ns += 100 * US

    def replay(self, graph, stack, held_ns=0, **context):
        """The call takes held_ns longer than a launch does, before the graph starts."""
        process = self.process
        correlation = process.call(stack=stack, function=graph, **context)
        process.now_ns += held_ns
        called_ns = self.now_ns
        for node in self.graphs[graph]:
            origin = process.context(node["kernel"], **node["context"])
            entry = process.entry("nodes", graph=graph, **node["node"], **origin)
            name, duration_ns = node["kernel"]["name"], node["duration_ns"]
            start_ns = self.queue(duration_ns, (0, 0))
            process.execute(name, duration_ns, correlation=correlation, start_ns=start_ns, node=entry)
            process.now_ns = called_ns
        process.close_launch(correlation, "finished")
        process.now_ns += LAUNCH_NS - 100

    def copy(self, kind, size, duration_ns, stack=None, memory=None, stream=0):
        """Without a stack, as if the host collector were off."""
        called_ns, start_ns = self.now_ns, self.queue(duration_ns, (0, stream))
        call = {"call": "cuMemcpyAsync", "stack": stack, "queued_ns": start_ns - called_ns} if stack else {}
        self.process.transfer(kind, size, duration_ns, start_ns=start_ns, memory=memory, **call)
        self.process.now_ns = called_ns + LAUNCH_NS

    def host(self, duration_ns, stack=None, state="running", **options):
        if stack:
            self.process.run_python(duration_ns, stack, state, **options)
        else:
            self.process.now_ns += duration_ns

    def call(self, name, duration_ns, stack):
        self.process.timed_call(name, self.now_ns, duration_ns, stack=stack)
        self.host(duration_ns, stack, "outside_gil")

    def synchronize(self, stack=None, name="cuStreamSynchronize"):
        duration_ns = max([self.now_ns, *self.gpu_ns.values()]) - self.now_ns + LAUNCH_NS
        if stack:
            self.call(name, duration_ns, stack)
        else:
            self.host(duration_ns)

    def fetch(self, stack=None):
        """As item() does."""
        self.copy("device_to_host", 4, US, stack)
        self.synchronize(stack)

    def forward(self, caller, layers=6, duration_ns=500 * US, variant="", **context):
        """Takes 2 * layers + 2 times duration_ns."""

        def launch(name, line):
            inner = [MODULE_CALL, ("/app/model.py", line, "forward", f"x = {name}(x)")]
            self.launch(name + variant, duration_ns, [*caller, *inner], **context)

        launch("embed", 10)
        for _ in range(layers):
            launch("attend", 11)
            launch("project", 12)
        launch("head", 13)

    def backward(self, layers=6):
        """Takes layers milliseconds, on a thread without Python."""
        for _ in range(layers):
            self.launch("gradient", MS, native=[("backward", "/lib/libtorch_cpu.so", 64)], thread=2)

    def optimize(self, marked=False):
        """Takes 2 ms."""
        start_ns = self.now_ns
        for _ in range(2):
            self.launch("adam", MS, at("step", 40, OPTIMIZER))
        if marked:
            self.process.step_mark("optimizer", start_ns, self.now_ns - start_ns)

    def train(self, marked=False):
        """A step that keeps the GPU busy for 15 ms."""
        self.forward(at("step", 30))
        self.backward()
        self.optimize(marked)

    def finish(self):
        self.synchronize()
        self.host(SAMPLE_PERIOD_NS)


def machine_run(folder, extra, host, steps=30, *, marked=True, **header):
    """Steps with 15 ms of kernels, each followed by extra(machine, step). Returns the folder."""
    with Trace(folder).process(host_collector=host, **header) as process:
        machine = Machine(process)
        for step in range(steps):
            machine.train(marked=marked)
            extra(machine, step)
        machine.finish()
    return folder
