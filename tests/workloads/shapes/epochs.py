"""Epochs of training, each followed by an evaluation. Some batches are slow to load."""

import time

import networks
import torch
import truth
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset


class Samples(Dataset):
    def __init__(self, count):
        self.count = count

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        if index % 200 == 150:
            time.sleep(0.08)
        return torch.full((1024,), index / self.count), index % 10


def logits(model, x):
    return model(x.cuda()[:, None].expand(-1, 1024, -1)).mean(1)


def fit_epoch(model, optimizer, loader):
    model.train()
    total = 0
    for x, y in loader:
        loss = functional.cross_entropy(logits(model, x), y.cuda())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.item()
        clock.end("train")
    return total / len(loader)


@torch.no_grad()
def accuracy(model, loader):
    model.eval()
    right = 0
    for x, y in loader:
        right += (logits(model, x).argmax(1) == y.cuda()).sum().item()
        clock.end("evaluate")
    return right / len(loader.dataset)


def main():
    model = networks.perceptron(1024, 4096, 10)
    optimizer = torch.optim.SGD(model.parameters(), 1e-3)
    training = DataLoader(Samples(24 * 16), 16, num_workers=2, persistent_workers=True)
    validation = DataLoader(Samples(10 * 16), 16)
    clock.begin()
    for _ in range(3):
        fit_epoch(model, optimizer, training)
        accuracy(model, validation)


clock = truth.Clock(truth.wait_for_turn())
main()
clock.write()
