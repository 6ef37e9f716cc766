"""A GAN whose critic is updated five times for each update of its generator, which ends a step."""

import argparse

import networks
import torch
import truth

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("form", choices=["for", "if"])
parser.add_argument("--steps", type=int, default=20)
options = parser.parse_args()
clock = truth.GpuClock(truth.wait_for_turn())

BATCH = 8192
generator, critic = networks.perceptron(128, 2048, 1024), networks.perceptron(1024, 2048, 1)
generator_optimizer = torch.optim.Adam(generator.parameters(), 1e-4, fused=True)
critic_optimizer = torch.optim.Adam(critic.parameters(), 1e-4, fused=True)
real = torch.randn(BATCH, 1024, device="cuda")


def with_inner_loop():
    for _ in range(options.steps):
        for _ in range(5):
            fake = generator(torch.randn(BATCH, 128, device="cuda")).detach()
            loss = critic(fake).mean() - critic(real).mean()
            critic_optimizer.zero_grad()
            loss.backward()
            critic_optimizer.step()
        loss = -critic(generator(torch.randn(BATCH, 128, device="cuda"))).mean()
        generator_optimizer.zero_grad()
        loss.backward()
        generator_optimizer.step()
        clock.end("train")


def with_condition():
    for i in range(5 * options.steps):
        noise = torch.randn(BATCH, 128, device="cuda")
        loss = critic(generator(noise).detach()).mean() - critic(real).mean()
        critic_optimizer.zero_grad()
        loss.backward()
        critic_optimizer.step()
        if i % 5 == 0:
            loss = -critic(generator(noise)).mean()
            generator_optimizer.zero_grad()
            loss.backward()
            generator_optimizer.step()
            clock.end("train")


clock.begin()
with_inner_loop() if options.form == "for" else with_condition()
torch.cuda.synchronize()
clock.write()
