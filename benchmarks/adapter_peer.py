"""A PyTorch linear layer on QueryAdapter's objective: `adapter_peer.py INPUT.npz SETTINGS_JSON`.

It runs in PyTorch's own environment. For a grid of Adam's settings, it times the training steps
until the test accuracy first reaches a target, and prints the fastest setting as JSON.
"""

import itertools
import json
import statistics
import sys
import time

import numpy as np
import torch

BATCH_SIZES = 512, 256, 128, 1024
MAX_EPOCHS, CHECKS_PER_EPOCH = 60, 2


def train(data: dict, problem: dict, setting: tuple, seed: int, limit: float) -> tuple[float, ...]:
    """Seconds, epochs and accuracy at the target. If `limit` comes first, infinite seconds."""
    batch_size, rate, decay = setting
    queries, documents, labels = data["queries"], data["documents"], data["labels"]
    n, width = queries.shape
    torch.manual_seed(seed)
    began, seconds, accuracy = time.perf_counter(), 0.0, 0.0
    # The layer is M - I, so that Adam's fused weight decay is the penalty α ‖M - I‖² / τ².
    layer = torch.nn.Linear(width, width, bias=False)
    torch.nn.init.zeros_(layer.weight)
    pull = 2 * problem["alpha"] / problem["temperature"] ** 2 / n
    adam = torch.optim.Adam(layer.parameters(), rate, weight_decay=pull, fused=True)
    keys, n_batches = documents.T / problem["temperature"], -(-n // batch_size)
    for epoch in range(decay or MAX_EPOCHS):
        for number, rows in enumerate(torch.randperm(n).tensor_split(n_batches), 1):
            if decay:
                adam.param_groups[0]["lr"] = rate * (1 - (epoch + (number - 1) / n_batches) / decay)
            batch = queries[rows]
            adam.zero_grad()
            scores = (batch + layer(batch)) @ keys
            torch.nn.functional.cross_entropy(scores, labels[rows]).backward()
            adam.step()
            if number * CHECKS_PER_EPOCH % n_batches >= CHECKS_PER_EPOCH:
                continue
            seconds += time.perf_counter() - began
            with torch.no_grad():
                found = ((data["test"] + layer(data["test"])) @ keys).argmax(1)
            accuracy = (found == data["test_labels"]).double().mean().item()
            if accuracy >= problem["target"]:
                return seconds, epoch + number / n_batches, accuracy
            if seconds > limit:
                return np.inf, np.nan, accuracy
            began = time.perf_counter()
    return np.inf, np.nan, accuracy


def main(source: str, settings: str) -> None:
    data = {name: torch.from_numpy(array) for name, array in np.load(source).items()}
    problem = json.loads(settings)
    torch.set_num_threads(problem["threads"])
    train(data, problem, (512, 1e-3, 1), 0, np.inf)  # Whatever PyTorch sets up at first use.
    best = {"seconds": np.inf}
    for decay, batch_size, rate in itertools.product(
        problem["decays"], BATCH_SIZES, problem["rates"]
    ):
        setting, runs = (batch_size, rate, decay), []
        for seed in range(problem["repeats"]):
            runs.append(train(data, problem, setting, seed, best["seconds"]))
            if 2 * sum(run[0] == np.inf for run in runs) > problem["repeats"]:
                break  # Its median can no longer be the best.
        median = statistics.median_low(runs)
        if median[0] < best["seconds"]:
            names = "seconds", "epochs", "accuracy", "batch_size", "rate", "decay"
            best = dict(zip(names, (*median, *setting), strict=True))
    print(json.dumps(best))


if __name__ == "__main__":
    main(*sys.argv[1:])
