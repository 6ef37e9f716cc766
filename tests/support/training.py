"""A synthetic training loop with modules, operators and host samples, in which mistakes can be planted."""

from support.analysis import NIGHT_NS, summarize
from support.scopes import backward_node, compiled_region, module, operator, user_scope
from support.traces import WALL_NS, Trace, tensor

MS = 1_000_000
LAYERS = 4
SAMPLED_STEPS = (4, 5)
MAIN = ("/app/train.py", 90, "main", "step(batch)")


def line(number, function, source, *outer):
    return [MAIN, *outer, ("/app/train.py", number, function, source)]


def in_step(number, source):
    return line(number, "step", source)


def helper(number, function, source):
    return line(number, function, source, ("/app/train.py", 100 + number, "step", f"{function}()"))


class Training:
    """A step takes 41 ms: 4 layers of 2 + 6 ms, a head of 6 ms, 2 ms for the optimizer and 1 ms of input.

    Each attribute below plants one mistake.
    """

    steps = 24
    input_ms = 1
    # How much longer the host takes for each launch.
    launch_ms = 0
    vocabulary = 32000
    sequence = 1024
    float32_layer = None
    transposed_layer = None
    math_attention = False
    attention_ms = 1
    # A small operator inside the attention.
    attention_helper = None
    recompute = False
    unfused = False
    waits = 0
    garbage_ms = 0
    copy_mb = 0
    regions = 0
    stall_ms = 0
    evaluation_ms = 0
    collective_ms = 0

    def __init__(self, process, **mistakes):
        assert all(hasattr(self, name) for name in mistakes)
        vars(self).update(mistakes)
        self.process, self.kernels, self.sampled = process, {}, False

    def launch(self, name, duration_ms, stack, scopes=()):
        self.process.run_python(int(self.launch_ms * MS), stack)
        scopes = scopes if self.sampled else ()
        self.process.launch(self.kernels[name], int(duration_ms * MS), stack=stack, scopes=scopes)

    def product(self, path, columns, duration_ms, kernel="gemm", dtype="bfloat16", stride=None):
        inputs = tensor([self.sequence, 512], dtype), tensor([512, columns], dtype, stride)
        scopes = [*self.modules(path, "Linear"), operator("aten::mm", *inputs)]
        return kernel, duration_ms * self.sequence / 1024, f"x = self.{path.split('.')[-1]}(x)", scopes

    @staticmethod
    def modules(path, class_name):
        layer = [module(path.rpartition(".")[0], "Block")] if "." in path else []
        return [module("", "Model"), *layer, module(path, class_name)]

    def attention(self, path):
        query = tensor([16, self.sequence, 64], "bfloat16")
        outer = [*self.modules(path, "Attention"), operator("aten::scaled_dot_product_attention", query)]
        parts = {"flash": ("aten::_flash_attention_forward", self.attention_ms)}
        if self.math_attention:
            parts = {"bmm": ("aten::bmm", 3), "softmax": ("aten::_softmax", 2)}
        if self.attention_helper:
            parts["add"] = self.attention_helper, 0.01
        for kernel, (name, duration_ms) in parts.items():
            yield kernel, duration_ms * self.sequence / 1024, "x = attend(x)", [*outer, operator(name, query)]

    def forward(self):
        """Each kernel with its duration, source line and scopes. The backward pass takes as long again."""
        for layer in range(LAYERS):
            yield from self.attention(f"layers.{layer}.attention")
            path = f"layers.{layer}.mlp"
            if layer == self.float32_layer:
                yield self.product(path, 2048, 9, "sgemm", "float32")
            elif layer == self.transposed_layer:
                yield self.product(path, 2048, 6, stride=[1, 512])
            else:
                yield self.product(path, 2048, 3)
        aligned = self.vocabulary % 8 == 0
        yield self.product("head", self.vocabulary, *((3, "gemm") if aligned else (9, "gemm_align1")))

    def model(self):
        def stack_of(source):
            return line(10 + len(source), "forward", source, in_step(60, "loss = model(batch)")[-1])

        passes = list(self.forward())
        for index, (kernel, duration_ms, source, scopes) in enumerate(passes):
            region = [compiled_region(f"{index}/0")] if index < self.regions else []
            self.launch(kernel, duration_ms, stack_of(source), [*region, *scopes])
        for kernel, duration_ms, source, scopes in reversed(passes):
            if self.recompute:
                again = [scopes[0] | {"phase": "recomputation"}, *scopes[1:]]
                self.launch(kernel, duration_ms, stack_of(source), again)
            node = backward_node("Backward0", scopes, stack_of(source))
            self.launch(kernel, duration_ms, in_step(61, "loss.backward()"), [node, scopes[-1]])

    def optimizer(self):
        scope, stack = user_scope("Optimizer.step#AdamW.step", "optimizer"), in_step(70, "optimizer.step()")
        if not self.unfused:
            self.launch("adam", 2, stack, [scope, operator("aten::_fused_adamw_")])
        for _ in range(100 * self.unfused):
            self.launch("add", 0.1, stack, [scope, operator("aten::add_")])

    def host_work(self, number):
        process = self.process
        for _ in range(self.waits):
            stack = helper(25, "log_norms", "norms.append(norm.item())")
            self.launch("norm", 0.01, stack)
            process.timed_call("cuStreamSynchronize", process.now_ns - 5000, 6000, stack=stack)
            process.run_python(MS // 5, stack)
        if self.copy_mb:
            stack = helper(28, "save_output", "logits.cpu()")
            size = self.copy_mb * 10**6
            process.transfer(
                "device_to_host", size, size // 10, memory="pageable", call="cuMemcpyDtoHAsync", stack=stack
            )
        self.optimizer()
        process.run_python(self.garbage_ms * MS, in_step(75, "gc.collect()"), "collecting_garbage")
        process.run_python(self.stall_ms * MS * (number == 15), in_step(76, "save()"))

    def step(self, number):
        if self.sampled != (number in SAMPLED_STEPS):
            self.sampled = not self.sampled
            self.process.sample_operators(self.sampled)
        self.process.run_python(int(self.input_ms * MS), helper(16, "tokenize", "return encode(text)"))
        self.launch("embed", 0.01, in_step(58, "batch = embed(tokens)"))
        self.model()
        if self.collective_ms:
            self.launch("ncclDevKernel_AllReduce", self.collective_ms, in_step(62, "all_reduce(gradients)"))
        self.host_work(number)

    def run(self):
        names = "embed gemm sgemm gemm_align1 flash bmm softmax adam add norm score ncclDevKernel_AllReduce"
        self.kernels = {name: self.process.kernel(name) for name in names.split()}
        for number in range(self.steps):
            self.step(number)
            for _ in range(40 * (self.evaluation_ms and number % 8 == 7)):
                self.launch("score", self.evaluation_ms / 40, line(80, "evaluate", "score(model)"))


def train(folder, *, night=0, header=None, **mistakes):
    """Writes one process, and returns the folder. header has keywords for Trace.process."""
    labels = {"workload": "train", "commit": f"c{night}"}
    facts = {"host_collector": True, "wall_ns": WALL_NS + night * NIGHT_NS, "labels": labels} | (header or {})
    with Trace(folder).process(**facts) as process:
        Training(process, **mistakes).run()
    return folder


def train_nights(history, *nights):
    """Each night is a dictionary of mistakes. Returns the summaries."""
    return [
        summarize(
            history / f"{night:02}.tps", train(history.parent / f"night{night}", night=night, **mistakes)
        )
        for night, mistakes in enumerate(nights)
    ]
