"""train.py SECONDS: trains a small transformer and a small convolutional network on the CPU."""
import sys
import time

import torch
from torch import nn


def train_step(model, optimizer, batch):
    optimizer.zero_grad()
    model(batch).square().mean().backward()
    optimizer.step()


def main():
    torch.set_num_threads(2)
    transformer = nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
    convolutions = nn.Sequential(nn.Conv2d(3, 32, 3), nn.ReLU(), nn.Conv2d(32, 32, 3))
    jobs = [
        (model, torch.optim.Adam(model.parameters()), batch)
        for model, batch in [
            (transformer, torch.randn(64, 128, 256)),
            (convolutions, torch.randn(64, 3, 64, 64)),
        ]
    ]

    # The first step imports a good deal.
    for job in jobs:
        train_step(*job)

    print("training", flush=True)
    end = time.monotonic() + float(sys.argv[1])
    while time.monotonic() < end:
        for job in jobs:
            train_step(*job)


main()
