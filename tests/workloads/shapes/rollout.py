"""A policy acts in an environment on the host, and then learns from that: in minibatches, or with --once in
one update. The turn that holds a single update is the step, and its rollout is part of it."""

import sys

import networks
import numpy
import torch
import truth

ONCE = "--once" in sys.argv
random = numpy.random.default_rng(0)


def advance(state, action):
    for _ in range(4):
        state = numpy.tanh(state + 0.01 * action[:, None] + 0.1 * random.random(state.shape, numpy.float32))
    return state, state[:, 0]


@torch.no_grad()
def rollout(policy, state):
    history = []
    for _ in range(24):
        action = policy(torch.from_numpy(state).cuda()).argmax(1).cpu().numpy()
        following, reward = advance(state, action.astype(numpy.float32))
        history.append((state, action, reward))
        state = following
        if not ONCE:
            clock.end("rollout")
    return state, [numpy.concatenate(column) for column in zip(*history, strict=True)]


def update(policy, optimizer, *columns):
    states, actions, rewards = (torch.from_numpy(column).cuda() for column in columns)
    loss = -(policy(states).log_softmax(1).gather(1, actions[:, None])[:, 0] * rewards).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    return loss.item()


def main():
    policy = networks.perceptron(64, 8192, 8)
    optimizer = torch.optim.Adam(policy.parameters(), 1e-4, fused=True)
    state = numpy.zeros((1024, 64), numpy.float32)
    clock.begin()
    for _ in range(12):
        state, columns = rollout(policy, state)
        if ONCE:
            update(policy, optimizer, *columns)
            clock.end("train")
            continue
        for minibatch in zip(*(numpy.split(column, 4) for column in columns), strict=True):
            update(policy, optimizer, *minibatch)
            clock.end("train")


clock = truth.Clock(truth.wait_for_turn())
main()
clock.write()
