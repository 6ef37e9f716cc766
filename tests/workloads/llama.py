"""Trains a small Llama. It waits for a line of input first, so that several can start together."""

import argparse
import sys
import time

import torch
import torch._dynamo
from torch import nn
from torch.nn import functional

WIDTH, HEADS, HIDDEN, LAYERS = 2048, 16, 5632, 4
BATCH, LENGTH, STEPS = 8, 1024, 24


def rotate(x, cos, sin):
    first, second = x.chunk(2, -1)
    return x * cos + torch.cat((-second, first), -1) * sin


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv_proj = nn.Linear(WIDTH, 3 * WIDTH, bias=False)
        self.o_proj = nn.Linear(WIDTH, WIDTH, bias=False)

    def forward(self, x, cos, sin):
        q, k, v = self.qkv_proj(x).unflatten(-1, (3, HEADS, -1)).transpose(1, 3).unbind(2)
        q, k = rotate(q, cos, sin), rotate(k, cos, sin)
        mixed = functional.scaled_dot_product_attention(q, k, v, is_causal=True)
        return self.o_proj(mixed.transpose(1, 2).flatten(2))


class Mlp(nn.Module):
    def __init__(self):
        super().__init__()
        self.gate_proj = nn.Linear(WIDTH, HIDDEN, bias=False)
        self.up_proj = nn.Linear(WIDTH, HIDDEN, bias=False)
        self.down_proj = nn.Linear(HIDDEN, WIDTH, bias=False)

    def forward(self, x):
        return self.down_proj(functional.silu(self.gate_proj(x)) * self.up_proj(x))


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.attention_norm, self.attention = nn.RMSNorm(WIDTH), Attention()
        self.mlp_norm, self.mlp = nn.RMSNorm(WIDTH), Mlp()

    def forward(self, x, cos, sin):
        x = x + self.attention(self.attention_norm(x), cos, sin)
        return x + self.mlp(self.mlp_norm(x))


class Llama(nn.Module):
    def __init__(self, vocabulary):
        super().__init__()
        self.embedding = nn.Embedding(vocabulary, WIDTH)
        self.layers = nn.ModuleList(Layer() for _ in range(LAYERS))
        self.norm, self.lm_head = nn.RMSNorm(WIDTH), nn.Linear(WIDTH, vocabulary, bias=False)
        frequencies = torch.logspace(0, -4, WIDTH // HEADS // 2).repeat(2)
        angles = torch.arange(LENGTH)[:, None] * frequencies
        self.cos, self.sin = angles.cos().bfloat16(), angles.sin().bfloat16()

    def forward(self, tokens, labels):
        x = self.embedding(tokens)
        for layer in self.layers:
            x = layer(x, self.cos, self.sin)
        logits = self.lm_head(self.norm(x))
        return functional.cross_entropy(logits.flatten(0, 1), labels.flatten())


def tokenize(text):
    return [hash(word.lower()) % 32000 for word in text.split()]


def next_batch(text):
    tokens = tokenize(text)[: BATCH * (LENGTH + 1)]
    return torch.tensor(tokens).view(BATCH, -1).pin_memory().to("cuda", non_blocking=True)


def train_step(model, optimizer, text):
    tokens = next_batch(text)
    with torch.autocast("cuda", torch.bfloat16):
        loss = model(tokens[:, :-1], tokens[:, 1:])
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    return loss.item()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--vocabulary", type=int, default=32000)
    parser.add_argument("--words", type=int, default=30000, help="tokenized for each batch")
    options = parser.parse_args()
    text = " ".join(f"Word{number}" for number in range(options.words))
    print("ready", flush=True)
    sys.stdin.readline()

    torch.manual_seed(0)
    with torch.device("cuda"):
        model = Llama(options.vocabulary)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    times = []
    for _ in range(STEPS):
        start = time.perf_counter()
        train_step(model, optimizer, text)
        times.append(time.perf_counter() - start)
    print(f"{1000 * sorted(times)[STEPS // 2]:.2f}", flush=True)


main()
