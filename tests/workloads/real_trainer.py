"""The Hugging Face Trainer that the benchmarks and the planted stalls share."""

import tempfile

import peft
import torch
import transformers

VOCABULARY, TOKENS = 32000, 448
ROWS_IN_A_BATCH, BATCHES_IN_A_STEP = 8, 2


def samples(count: int, tokens: int = TOKENS) -> list[dict[str, torch.Tensor]]:
    mask = (torch.arange(tokens) < tokens - 8).long()
    rows = torch.randint(VOCABULARY, (count, tokens))
    return [{"input_ids": row, "labels": row, "attention_mask": mask} for row in rows]


def train(
    dataset: list, callback: transformers.TrainerCallback, held_out: list | None = None, **settings: object
) -> None:
    """LoRA on a small Llama. The settings are further TrainingArguments."""
    # It builds a plan for each new length, which takes longer than many steps.
    torch.backends.cuda.enable_cudnn_sdp(False)
    config = transformers.LlamaConfig(
        vocab_size=VOCABULARY,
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
    with tempfile.TemporaryDirectory() as folder:
        arguments = transformers.TrainingArguments(
            folder,
            bf16=True,
            per_device_train_batch_size=ROWS_IN_A_BATCH,
            gradient_accumulation_steps=BATCHES_IN_A_STEP,
            logging_strategy="no",
            report_to="none",
            disable_tqdm=True,
            **{"dataloader_num_workers": 1, "save_strategy": "no", **settings},
        )
        transformers.Trainer(
            peft.get_peft_model(model, lora),
            arguments,
            train_dataset=dataset,
            eval_dataset=held_out,
            callbacks=[callback],
        ).train()
