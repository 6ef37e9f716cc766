"""A benchmark's worker that runs a real framework: real_worker.py trainer|vllm

Prints its pid once it is warm. Then each line of standard input gets one turn, and its nanoseconds a step.
"""

import asyncio
import os
import sys
import tempfile
import time
from pathlib import Path

import torch
import transformers

WARM_TURNS = 4
TRAINER_TURN_STEPS, TRAINER_TOKENS = 3, 448
VLLM_REQUESTS, VLLM_TURN_STEPS = 6, 96


class Turns:
    def __init__(self) -> None:
        self.count = 0

    def end(self, step_ns: float) -> bool:
        """Returns whether another is wanted."""
        self.count += 1
        if self.count < WARM_TURNS:
            return True
        print(os.getpid() if self.count == WARM_TURNS else step_ns, flush=True)
        return bool(sys.stdin.readline())


class TakeTurns(transformers.TrainerCallback):
    """A turn's first step starts on an idle GPU, and is left out."""

    def __init__(self) -> None:
        self.turns = Turns()
        self.began = 0

    def on_step_end(self, args, state, control, **_) -> None:
        place = state.global_step % (TRAINER_TURN_STEPS + 1)
        if place == 1:
            self.began = time.perf_counter_ns()
        elif place == 0:
            step_ns = (time.perf_counter_ns() - self.began) / TRAINER_TURN_STEPS
            control.should_training_stop = not self.turns.end(step_ns)


def trainer() -> None:
    """LoRA on a small Llama, with two micro-batches a step."""
    import peft

    torch.backends.cuda.enable_cudnn_sdp(False)
    config = transformers.LlamaConfig(
        hidden_size=2048,
        intermediate_size=5632,
        num_hidden_layers=4,
        num_attention_heads=16,
        num_key_value_heads=4,
        use_cache=False,
    )
    with torch.device("cuda"):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    lora = peft.LoraConfig(
        task_type="CAUSAL_LM", r=16, lora_dropout=0.05, target_modules=["q_proj", "v_proj"]
    )
    rows = torch.randint(config.vocab_size, (8192, TRAINER_TOKENS))
    mask = (torch.arange(TRAINER_TOKENS) < TRAINER_TOKENS - 8).long()
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            bf16=True,
            gradient_accumulation_steps=2,
            dataloader_num_workers=1,
            save_strategy="no",
            logging_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        transformers.Trainer(
            peft.get_peft_model(model, lora),
            arguments,
            train_dataset=[{"input_ids": row, "labels": row, "attention_mask": mask} for row in rows],
            callbacks=[TakeTurns()],
        ).train()


def vllm() -> None:
    """Decodes a fixed batch with a small Llama of random weights, under full graphs."""
    os.environ.update(
        VLLM_WORKER_MULTIPROC_METHOD="spawn",
        VLLM_NO_USAGE_STATS="1",
        VLLM_USE_FLASHINFER_SAMPLER="0",
        VLLM_USE_DEEP_GEMM="0",
        VLLM_LOGGING_STREAM="ext://sys.stderr",
        VLLM_HOST_IP="127.0.0.1",
        GLOO_SOCKET_IFNAME="lo",
    )
    from vllm import AsyncEngineArgs

    # The path is a part of the compile cache's key.
    folder = Path(tempfile.gettempdir(), "example", "llama")
    if not folder.exists():
        transformers.LlamaConfig(
            architectures=["LlamaForCausalLM"],
            hidden_size=2048,
            intermediate_size=8192,
            num_hidden_layers=8,
            num_attention_heads=16,
            num_key_value_heads=4,
            dtype="bfloat16",
        ).save_pretrained(folder)
    arguments = AsyncEngineArgs(
        str(folder),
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
    asyncio.run(decode(arguments))


async def decode(arguments: object) -> None:
    from vllm import SamplingParams
    from vllm.v1.engine.async_llm import AsyncLLM

    engine = AsyncLLM.from_engine_args(arguments)

    async def request(token: int) -> float:
        """Returns the time of a token, without the first few, during which the batch fills."""
        sampling = SamplingParams(
            temperature=0, max_tokens=VLLM_TURN_STEPS, ignore_eos=True, detokenize=False
        )
        outputs = engine.generate({"prompt_token_ids": [token] * 8}, sampling, os.urandom(8).hex())
        times = [(len(output.outputs[0].token_ids), time.perf_counter_ns()) async for output in outputs]
        (first, began), (last, ended) = times[len(times) // 8], times[-1]
        return (ended - began) / (last - first)

    turns, goes_on = Turns(), True
    while goes_on:
        step_ns, *_ = await asyncio.gather(*map(request, range(10, 10 + VLLM_REQUESTS)))
        goes_on = turns.end(step_ns)
    engine.shutdown(timeout=60)


if __name__ == "__main__":
    {"trainer": trainer, "vllm": vllm}[sys.argv[1]]()
