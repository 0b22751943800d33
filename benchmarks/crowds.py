"""A generated task of any size: overlapping classes, hidden among stronger noise."""

from pathlib import Path

import numpy as np

N_CLASSES, N_MODES, N_INFORMATIVE = 10, 2, 8


def crowd(n_rows: int, seed: int, width: int = 50) -> tuple[np.ndarray, np.ndarray]:
    """Each class is two Gaussians in eight directions, which no scaling of the columns finds.

    The task is the same for every seed; only the rows differ.
    """
    task, rng = np.random.default_rng(width), np.random.default_rng([seed, n_rows])
    centres = task.normal(size=(N_CLASSES * N_MODES, N_INFORMATIVE))
    centres *= np.linspace(2.5, 1.2, N_INFORMATIVE)
    deviations = np.r_[np.ones(N_INFORMATIVE), task.uniform(1, 3, width - N_INFORMATIVE)]
    rotation = np.linalg.qr(task.normal(size=(width, width)))[0].astype(np.float32)
    modes = rng.integers(len(centres), size=n_rows)
    X = rng.standard_normal((n_rows, width), np.float32) * deviations.astype(np.float32)
    X[:, :N_INFORMATIVE] += centres[modes]
    return X @ rotation, modes % N_CLASSES


def stored_crowd(n_rows: int, folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """Training rows as a memory map."""
    paths = [folder / f"{name}{n_rows}.npy" for name in "Xy"]
    if not paths[1].exists():
        for path, array in zip(paths, crowd(n_rows, seed=0), strict=True):
            np.save(path, array)
    return np.load(paths[0], mmap_mode="r"), np.load(paths[1])
