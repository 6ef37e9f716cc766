"""The vLLM server that the benchmarks and the planted stalls share. Import it before vLLM."""

import contextlib
import os
import tempfile
from collections.abc import AsyncIterator, Callable, Iterator
from pathlib import Path

os.environ.update(
    VLLM_WORKER_MULTIPROC_METHOD="spawn",
    VLLM_NO_USAGE_STATS="1",
    VLLM_USE_FLASHINFER_SAMPLER="0",
    VLLM_USE_DEEP_GEMM="0",
    VLLM_LOGGING_STREAM="ext://sys.stderr",
    VLLM_HOST_IP="127.0.0.1",
    GLOO_SOCKET_IFNAME="lo",
)

from transformers import LlamaConfig
from vllm import AsyncEngineArgs, SamplingParams
from vllm.v1.core.sched.scheduler import Scheduler
from vllm.v1.engine.async_llm import AsyncLLM
from vllm.v1.engine.core import EngineCore

# Of the batch that the benchmarks decode.
REQUESTS = 6


def model_folder() -> Path:
    # The path is a part of the compile cache's key, so servers that start together share it.
    folder = Path(tempfile.gettempdir(), "example", "llama")
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as draft:
        LlamaConfig(
            architectures=["LlamaForCausalLM"],
            hidden_size=2048,
            intermediate_size=8192,
            num_hidden_layers=8,
            num_attention_heads=16,
            num_key_value_heads=4,
            dtype="bfloat16",
        ).save_pretrained(draft)
        Path(draft, "config.json").replace(folder / "config.json")
    return folder


@contextlib.contextmanager
def running_engine() -> Iterator[AsyncLLM]:
    """A small Llama of random weights, under full graphs."""
    arguments = AsyncEngineArgs(
        str(model_folder()),
        load_format="dummy",
        skip_tokenizer_init=True,
        max_model_len=1024,
        max_num_seqs=32,
        max_num_batched_tokens=1024,
        kv_cache_memory_bytes=384 << 20,
        gpu_memory_utilization=0.02,
        attention_backend="TRITON_ATTN",
        compilation_config={
            "custom_ops": ["none"],
            "cudagraph_mode": "FULL_AND_PIECEWISE",
            "cudagraph_capture_sizes": [2**power for power in range(9)],
        },
        kernel_config={"ir_op_priority": {"rms_norm": ["native"], "fused_add_rms_norm": ["native"]}},
        async_scheduling=True,
        disable_log_stats=True,
    )
    engine = AsyncLLM.from_engine_args(arguments)
    try:
        yield engine
    finally:
        # By default the core is killed after 5 s.
        engine.shutdown(timeout=60)


def generate(engine: AsyncLLM, prompt: list[int], tokens: int) -> AsyncIterator:
    sampling = SamplingParams(temperature=0, max_tokens=tokens, ignore_eos=True, detokenize=False)
    return engine.generate({"prompt_token_ids": prompt}, sampling, os.urandom(8).hex())


async def complete(engine: AsyncLLM, prompt: list[int], tokens: int) -> None:
    async for _ in generate(engine, prompt, tokens):
        pass


def extend_core(before_batch: Callable[[int, int], None], *answers: Callable[[], object]) -> None:
    """For the main file to call as the engine core's process imports it.

    before_batch gets the requests and tokens of each batch, and adds no frame to a launch's stack.
    The answers are for ask_core.
    """
    schedule = Scheduler.schedule

    def schedule_and_tell(self: Scheduler, *arguments: object) -> object:
        batch = schedule(self, *arguments)
        before_batch(len(batch.num_scheduled_tokens), batch.total_num_scheduled_tokens)
        return batch

    Scheduler.schedule = schedule_and_tell
    for answer in answers:
        setattr(EngineCore, answer.__name__, staticmethod(answer))


async def ask_core(engine: AsyncLLM, answer: Callable[[], object]) -> object:
    """Calls the function of that name in the engine core's process, between two batches."""
    return await engine.engine_core.call_utility_async(answer.__name__)
