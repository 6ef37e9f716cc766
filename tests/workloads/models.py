"""The transformer steps that the GPU tests and the benchmark share. Each maker returns a step to call."""

import torch
from torch import nn

DEVICE = "cuda"


class Block(nn.Module):
    """Attention is written out because the fused kernels' gradients differ from run to run."""

    def __init__(self, width, heads=4):
        super().__init__()
        self.heads = heads
        self.attention_norm, self.mlp_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x):
        q, k, v = self.qkv(self.attention_norm(x)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        weights = (q @ k.mT * q.shape[-1] ** -0.5).softmax(-1)
        x = x + self.out((weights @ v).transpose(1, 2).flatten(2))
        return x + self.down(nn.functional.gelu(self.up(self.mlp_norm(x))))


def transformer(layers, width, batch, length):
    torch.manual_seed(0)
    with torch.device(DEVICE):
        model = nn.Sequential(*(Block(width) for _ in range(layers))).bfloat16()
        return model, torch.randn(batch, length, width, dtype=torch.bfloat16)


def training(model, x):
    """Plain SGD, without torch.optim, whose import of the compiler takes seconds."""
    parameters = list(model.parameters())

    def step():
        loss = model(x).float().square().mean()
        gradients = torch.autograd.grad(loss, parameters)
        with torch.no_grad():
            torch._foreach_add_(parameters, gradients, alpha=-1e-3)
        return loss.detach()

    return step


def eager():
    """Bound by launches: its kernels take a few microseconds."""
    return training(*transformer(layers=4, width=128, batch=2, length=32))


def gpu_bound():
    """Some 2 GB, so that all the benchmark's workers fit on one GPU."""
    return training(*transformer(layers=2, width=2048, batch=16, length=512))


def compiled():
    model, x = transformer(layers=1, width=128, batch=2, length=32)
    return training(torch.compile(model), x)


def optimized(model, loss_of):
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)

    def step():
        with torch.autocast(DEVICE, torch.bfloat16):
            loss = loss_of()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def llama():
    """Hugging Face's, with 8 layers of width 1,024, on 8 sequences of 1,024 tokens."""
    from transformers import LlamaConfig, LlamaForCausalLM

    sizes = {"hidden_size": 1024, "intermediate_size": 2816, "num_attention_heads": 16}
    with torch.device(DEVICE):
        model = LlamaForCausalLM(LlamaConfig(**sizes, num_hidden_layers=8, use_cache=False)).train()
        tokens = torch.randint(32000, (8, 1024))
    return optimized(model, lambda: model(input_ids=tokens, labels=tokens).loss)


def resnet():
    """ResNet-50 on 64 images."""
    from torchvision.models import resnet50

    with torch.device(DEVICE):
        model = resnet50().to(memory_format=torch.channels_last)
        images = torch.randn(64, 3, 224, 224).contiguous(memory_format=torch.channels_last)
    return optimized(model, lambda: model(images).logsumexp(-1).mean())


def decode():
    """One token through 24 small layers, as a CUDA graph."""
    return replaying(*transformer(layers=24, width=768, batch=1, length=1))


def large_decode():
    """The same with a billion parameters."""
    return replaying(*transformer(layers=20, width=2048, batch=1, length=1))


def replaying(model, x):
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad():
        model(x)
        with torch.cuda.graph(graph):
            result = model(x).float().mean()

    def step():
        graph.replay()
        return result

    # The graph holds only their addresses.
    step.inputs = model, x
    return step
