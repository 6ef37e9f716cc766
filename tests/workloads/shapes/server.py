"""A server that blocks on a queue. It reads a prompt at once, and then makes tokens one by one."""

import queue
import random
import threading

import networks
import torch
import truth
from torch import nn


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding = nn.Embedding(1000, 8192, device="cuda", dtype=torch.bfloat16)
        self.tower = networks.tower(8192, 3)
        self.head = nn.Linear(8192, 1000, bias=False, device="cuda", dtype=torch.bfloat16)

    def forward(self, tokens, state):
        state = self.tower(self.embedding(tokens) + state)[-1]
        return self.head(state), state


def prefill(model, prompt):
    logits, state = model(torch.tensor(prompt, device="cuda"), 0)
    token = logits.argmax().item()
    clock.end("prefill")
    return token, state


def decode(model, token, state, count):
    tokens = [token]
    for _ in range(count):
        logits, state = model(torch.tensor(tokens[-1:], device="cuda"), state)
        tokens.append(logits.argmax().item())
        clock.end("decode")
    return tokens


@torch.inference_mode()
def serve(model, requests):
    while request := requests.get():
        clock.begin()
        prompt, count = request
        token, state = prefill(model, prompt)
        decode(model, token, state, count)


def receive(requests):
    sizes = random.Random(0)
    for _ in truth.arrivals(20, 0.12):
        requests.put(([7] * sizes.choice([768, 1024, 1280]), sizes.randint(2, 20)))
    requests.put(None)


clock = truth.Clock(truth.wait_for_turn())
model, requests = Model(), queue.Queue()
threading.Thread(target=receive, args=[requests]).start()
serve(model, requests)
clock.write()
