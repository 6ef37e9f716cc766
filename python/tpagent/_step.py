"""Marks steps for the agent."""

import contextlib


def block(
    kind: str | None, samples: int | None, tokens: int | None
) -> contextlib.AbstractContextManager[None]:
    """Under the agent, a call of this gives a block that marks. torch.compile reads only what stands here."""
    return contextlib.nullcontext()


def step(
    kind: str | None = None, samples: int | None = None, tokens: int | None = None
) -> contextlib.AbstractContextManager[None]:
    """A `with` block that is one step, of a kind such as "train" or "evaluate", and of that size.

    It does nothing without the agent, before CUDA has started, and inside what torch.compile has compiled.
    """
    # Python 3.11 shows the agent only calls with a star.
    return block(*(kind, samples, tokens))
