"""Answers requests: an eager pass over the prompt, and then a graph's replay for each token."""

import functools

import torch
from torch import nn
from turns import CHANGES, time_steps

BATCH, WIDTH, VOCABULARY = 8, 1024, 32000
REQUESTS, TOKENS = 12, 24


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.embedding, self.head = nn.Embedding(VOCABULARY, WIDTH), nn.Linear(WIDTH, VOCABULARY)
        self.layers = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
            )
            for _ in range(32)
        )

    def forward(self, tokens):
        x = self.embedding(tokens)
        for layer in self.layers:
            x = x + layer(x)
        return self.head(x[:, -1]).float()


@functools.cache
def capture_decoder(model, key):
    tokens, graph = torch.zeros(BATCH, 1, dtype=torch.long, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        logits = model(tokens)
    return graph, tokens, logits


def choose_on_host(logits):
    return logits.cpu().softmax(-1).argmax(-1).cuda()


def answer(model, prompt_length):
    chosen = model(torch.randint(VOCABULARY, (BATCH, prompt_length), device="cuda")).argmax(-1)
    graph, tokens, logits = capture_decoder(model, prompt_length if "recapture" in CHANGES else BATCH)
    for _ in range(TOKENS):
        tokens.copy_(chosen[:, None])
        graph.replay()
        chosen = choose_on_host(logits) if "host_sampling" in CHANGES else logits.argmax(-1)
        yield chosen.tolist()


def serve(model):
    for request in range(REQUESTS):
        yield from answer(model, 64 + 8 * request)


def main():
    torch.manual_seed(0)
    torch.set_grad_enabled(False)
    with torch.device("cuda"):
        model = Model().bfloat16()
        # Loads cuBLAS before this program's turn, and outside any capture.
        model(torch.zeros(BATCH, 1, dtype=torch.long)).tolist()
    time_steps(serve(model))


main()
