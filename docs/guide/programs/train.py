"""Trains a small classifier on made-up images, on the CPU, until it is stopped."""
import os

import torch
from torch.utils.data import DataLoader, Dataset

PIXELS = 3 * 64 * 64


def read_image() -> bytes:
    return os.urandom(PIXELS)


def normalize(pixels: bytes) -> torch.Tensor:
    values = []
    for pixel in pixels:
        values.append((pixel / 255 - 0.45) / 0.22)
    return torch.tensor(values)


class Images(Dataset[tuple[torch.Tensor, int]]):
    def __len__(self) -> int:
        return 10_000_000

    def __getitem__(self, index: int) -> tuple[torch.Tensor, int]:
        return normalize(read_image()), index % 10


def train_step(images: torch.Tensor, labels: torch.Tensor) -> None:
    optimizer.zero_grad()
    torch.nn.functional.cross_entropy(model(images), labels).backward()
    optimizer.step()


def train() -> None:
    for images, labels in DataLoader(Images(), batch_size=64, num_workers=1):
        train_step(images, labels)


torch.set_num_threads(1)
model = torch.nn.Sequential(torch.nn.Linear(PIXELS, 128), torch.nn.ReLU(), torch.nn.Linear(128, 10))
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
if __name__ == "__main__":
    train()
