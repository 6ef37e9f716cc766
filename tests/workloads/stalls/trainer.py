"""trainer.py TRUTH [SEED]: the Hugging Face Trainer on batches of varying length, with planted stalls."""

import random
import sys
import time
from pathlib import Path

import transformers

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
import planting
import real_trainer

SEED = int(sys.argv[2]) if len(sys.argv) > 2 else 1
CALM_STEPS, MOST_STEPS = 100, 2000
# Few, so that all their kernels are loaded in the first steps.
LENGTHS, LARGE_LENGTH = [320, 384, 448, 512, 576], 1536
# One batch in so many is large.
LARGE_EVERY = 50
EVALUATE_EVERY, SAVE_EVERY = 60, 90
ROWS_IN_A_STEP = real_trainer.ROWS_IN_A_BATCH * real_trainer.BATCHES_IN_A_STEP


def lengths_of_steps() -> list[int]:
    rng = random.Random(SEED)
    lengths = rng.choices(LENGTHS, k=MOST_STEPS)
    for first in range(0, MOST_STEPS, LARGE_EVERY):
        lengths[first + rng.randrange(LARGE_EVERY)] = LARGE_LENGTH
    return [LARGE_LENGTH, *LENGTHS, *lengths]


class Stalls(transformers.TrainerCallback):
    def __init__(self, lengths: list[int]) -> None:
        self.lengths = lengths
        self.spans: dict[str, list[dict[str, int]]] = {
            name: [] for name in ("steps", "large_batches", "evaluations", "checkpoints")
        }

    def end_span(self, name: str) -> None:
        start_ns, self.last_ns = self.last_ns, time.time_ns()
        self.spans[name].append({"start_ns": start_ns, "end_ns": self.last_ns})

    def on_train_begin(self, *_, **__) -> None:
        self.planter = planting.Planter(SEED, CALM_STEPS)
        self.last_ns = time.time_ns()

    def on_step_end(self, args, state, control, **_) -> None:
        ended, following = self.lengths[state.global_step - 1 : state.global_step + 1]
        self.end_span("large_batches" if ended == LARGE_LENGTH else "steps")
        control.should_training_stop |= self.planter.is_done()
        # Otherwise the step would be slow for two reasons, and either would be a right answer.
        if not (control.should_evaluate or control.should_save or following == LARGE_LENGTH):
            self.planter.step()

    def on_evaluate(self, *_, **__) -> None:
        self.end_span("evaluations")

    def on_save(self, *_, **__) -> None:
        self.end_span("checkpoints")

    def seconds(self, name: str) -> float:
        return sum(span["end_ns"] - span["start_ns"] for span in self.spans[name]) / 1e9


def main() -> None:
    lengths = lengths_of_steps()
    rows = {length: real_trainer.samples(ROWS_IN_A_STEP, length) for length in set(lengths)}
    stalls = Stalls(lengths)
    real_trainer.train(
        [row for length in lengths for row in rows[length]],
        stalls,
        held_out=real_trainer.samples(192),
        max_steps=MOST_STEPS,
        train_sampling_strategy="sequential",
        # After a fork, the next collection would copy the whole heap, and take too long.
        dataloader_num_workers=0,
        label_names=["labels"],
        eval_strategy="steps",
        eval_steps=EVALUATE_EVERY,
        save_strategy="steps",
        save_steps=SAVE_EVERY,
    )
    seconds = {f"{part}_seconds": stalls.seconds(f"{part}s") for part in ("evaluation", "checkpoint")}
    planting.write_truth(sys.argv[1], {"stalls": stalls.planter.stalls(), **seconds, **stalls.spans})


if __name__ == "__main__":
    main()
