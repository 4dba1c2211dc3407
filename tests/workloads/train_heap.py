"""Trains for a few steps from a fixed seed. Prints the losses, and the sizes of what is kept."""
import json
import os

import torch
from torch import nn


def make_model():
    return nn.TransformerEncoderLayer(512, 4, 2048, batch_first=True)


def find_gradients(model, batch):
    model.zero_grad()
    loss = (model(batch) - batch).square().mean()
    loss.backward()
    return loss.item()


def update(optimizer):
    optimizer.step()


def main():
    torch.manual_seed(1)
    torch.set_num_threads(2)
    model, batch = make_model(), torch.randn(8, 64, 512)
    optimizer = torch.optim.Adam(model.parameters())

    losses = []
    for _ in range(3):
        losses.append(find_gradients(model, batch))
        update(optimizer)

    states = [tensor for state in optimizer.state.values() for tensor in state.values()]
    sizes = {
        "make_model": sum(parameter.nbytes for parameter in model.parameters()),
        "find_gradients": sum(parameter.grad.nbytes for parameter in model.parameters()),
        "update": sum(tensor.nbytes for tensor in states),
    }
    print(json.dumps({"losses": losses, "sizes": sizes}), flush=True)

    # Returning would free the tensors.
    os._exit(0)


main()
