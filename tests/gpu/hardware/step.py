"""A PyTorch training step on a real GPU. Prints, as known.cu does, what CUDA events make of it."""
import torch

WIDTH = 4096


def forward_pass(model, batch):
    torch.cuda.nvtx.range_push("forward")
    loss = model(batch).square().mean()
    torch.cuda.nvtx.range_pop()
    return loss


def backward_pass(loss):
    loss.backward()


def measure(totals, function, *arguments):
    """The device is kept busy until all of the work is queued, so the events see no gaps."""
    begin, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    torch.cuda._sleep(100_000_000)
    begin.record()
    result = function(*arguments)
    end.record()
    end.synchronize()
    totals[function.__name__] = totals.get(function.__name__, 0) + begin.elapsed_time(end) * 1e6
    return result


def main():
    layers = [part for _ in range(4) for part in (torch.nn.Linear(WIDTH, WIDTH), torch.nn.ReLU())]
    model = torch.nn.Sequential(*layers).cuda()
    batch = torch.randn(WIDTH, WIDTH, device="cuda")
    for _ in range(3):
        model(batch).square().mean().backward()

    totals = {}
    for _ in range(10):
        measure(totals, backward_pass, measure(totals, forward_pass, model, batch))
    for name, total in totals.items():
        print(name, round(total))


main()
