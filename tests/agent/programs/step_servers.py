"""step_servers.py SERVER [CHANGE]: stand-ins for the engines, which run BATCHES twice and wait between.

With the change "fields" their batches have none, and with "moved" their functions have other names. With
"drafts" they decode speculatively, and with "idle" they wait for long. With "windows", they serve bursts with
ever new kernels, until CUPTI has been detached four times.
"""

import enum
import itertools
import sys
import time
import types
from types import SimpleNamespace as Fields

# For each: the prompt tokens of new requests and of later chunks, and the number of requests that decode.
BATCHES = [([5, 6], [], 0), ([], [9], 2), ([], [], 3), ([], [4], 0), ([7], [], 300)]
server, change = [*sys.argv[1:], None][:2]


def publish(module):
    def add(cls):
        name = f"{module}_moved" if change == "moved" else module
        setattr(sys.modules.setdefault(name, types.ModuleType(name)), cls.__name__, cls)
        return cls

    return add


class Changed:
    def __getattr__(self, name):
        raise RuntimeError(name)


def padded(tokens):
    return -(-tokens // 8) * 8


@publish("vllm.v1.worker.gpu_model_runner")
class GPUModelRunner:
    def _preprocess(self, scheduler_output, num_input_tokens, intermediate_tensors=None):
        pass

    def run(self, output, tokens):
        self._preprocess(output, padded(tokens))


OldRunner = GPUModelRunner


@publish("vllm.v1.worker.gpu.model_runner")
class GPUModelRunner:
    def prepare_inputs(self, scheduler_output, batch_desc):
        pass

    def run(self, output, tokens):
        self.prepare_inputs(output, batch_desc=Fields(num_tokens=padded(tokens)))


@publish("vllm.v1.worker.gpu_worker")
class Worker:
    runner = OldRunner() if server == "vllm-v1" else GPUModelRunner()

    def execute_model(self, scheduler_output, tokens):
        if tokens:
            self.runner.run(scheduler_output, tokens)
            forward()
        return tokens

    def serve(self, new, chunks, decoding):
        sizes = [*new, *chunks, *[1] * decoding]
        output = Fields(
            num_scheduled_tokens=dict(enumerate(sizes)),
            total_num_scheduled_tokens=sum(sizes),
            scheduled_new_reqs=new,
            scheduled_cached_reqs=Fields(num_output_tokens=[3] * decoding + [0] * len(chunks)),
            scheduled_spec_decode_tokens={},
        )
        assert self.execute_model(Changed() if change == "fields" and sizes else output, sum(sizes)) == sum(
            sizes
        )

    def poll(self):
        self.serve([], [], 0)


@publish("vllm.entrypoints.llm")
class LLM(Worker):
    def _run_engine(self):
        pass

    def poll(self):
        self._run_engine()


Mode, Speculation = enum.IntEnum("Mode", "EXTEND DECODE MIXED IDLE"), enum.Enum("Speculation", "EAGLE NONE")


@publish("sglang.srt.model_executor.cuda_graph_buffer_registry")
class CudaGraphBufferRegistry:
    def fill_from(self, batch, *, padded_num_tokens):
        pass


@publish("sglang.srt.managers.scheduler")
class Scheduler:
    def run_batch(self, batch, tokens):
        CudaGraphBufferRegistry().fill_from(batch, padded_num_tokens=padded(tokens))
        forward()

    def on_idle(self):
        pass

    def serve(self, new, chunks, decoding):
        prompts = new + chunks
        batch = Fields(
            reqs=prompts + [1] * decoding,
            forward_mode=Mode.DECODE if not prompts else Mode.MIXED if decoding else Mode.EXTEND,
            # A batch that decodes keeps the figure of its prefill.
            extend_num_tokens=sum(prompts) + decoding if prompts else 999,
            spec_algorithm=Speculation.EAGLE if change == "drafts" else Speculation.NONE,
        )
        self.run_batch(Changed() if change == "fields" else batch, sum(prompts) + decoding)

    def poll(self):
        self.on_idle()


@publish("tensorrt_llm._torch.pyexecutor.py_executor")
class PyExecutor:
    model_engine = Fields(is_spec_decode=change == "drafts")

    def _fetch_and_activate_new_requests(self):
        pass

    def _forward_step(self, scheduled_requests):
        forward()

    def serve(self, new, chunks, decoding):
        prompts = [Fields(context_chunk_size=size) for size in new + chunks]
        batch = Fields(context_requests=prompts, generation_requests=[Fields()] * decoding)
        self.active_requests = [*prompts, *batch.generation_requests]
        self._fetch_and_activate_new_requests()
        self._forward_step(Changed() if change == "fields" else batch)

    def poll(self):
        self.active_requests = []
        self._fetch_and_activate_new_requests()


import fake_cuda  # noqa: E402

kernel, shapes = fake_cuda.kernel("k"), itertools.count()


def forward():
    fake_cuda.launch(kernel)
    if change == "windows":
        fake_cuda.launch(fake_cuda.kernel(f"shape{next(shapes) // 4}"))
        time.sleep(0.001)
    fake_cuda.synchronize()


engine = {"vllm-inside": LLM, "sglang": Scheduler, "tensorrt_llm": PyExecutor}.get(server, Worker)()
for burst in itertools.count(1):
    for batch in BATCHES * (20 if change == "windows" else 1):
        engine.serve(*batch)
    for _ in range(3):
        engine.poll()
        time.sleep(0.5 if change == "idle" else 0.02)
    if fake_cuda.get_value("finalized") >= 4 if change == "windows" else burst == 2:
        break
print("bursts", burst)
