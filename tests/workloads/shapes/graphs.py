"""Inference with a CUDA graph for each layer. With --pieces, attention runs between them, outside graphs."""

import argparse

import networks
import torch
import truth
from torch.nn import functional

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--pieces", action="store_true")
parser.add_argument("--steps", type=int, default=40)
options = parser.parse_args()


def capture(block, hidden):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        hidden.copy_(block(hidden))
    return graph


def attend(hidden):
    heads = hidden.view(16, 512, 16, 128).transpose(1, 2)
    heads.copy_(functional.scaled_dot_product_attention(heads, heads, heads, is_causal=True))


def forward(graphs, hidden):
    for graph in graphs:
        graph.replay()
        if options.pieces:
            attend(hidden)


def predict(graphs, hidden, batch):
    clock.begin()
    for _ in range(options.steps):
        hidden.copy_(batch)
        forward(graphs, hidden)
        hidden[0, 0].item()
        clock.end("predict")


@torch.no_grad()
def main():
    model = networks.tower(2048, 8)
    batch = torch.randn(8192, 2048, device="cuda", dtype=torch.bfloat16)
    hidden = model(batch)
    predict([capture(block, hidden) for block in model.blocks], hidden, batch)


clock = truth.Clock(truth.wait_for_turn())
main()
clock.write()
