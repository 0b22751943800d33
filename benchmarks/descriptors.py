"""Images as bags of patches: the image-to-class distance, fixed and learned."""

import time
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import similearn as sl
from similearn.metrics import NearestDescriptors

from .tuning import print_paired, print_seconds

#: The file, the side of an image, the side of a patch, and the step between two.
_IMAGES = {"usps": ("usps.npz", 16, 6, 2), "fashion": ("fashion_mnist.npz", 28, 8, 4)}
SETS = tuple(_IMAGES)
BASELINE = "Euclidean, standardised"
_TRAINING, _TEST = 1000, 2000


def patches(images: np.ndarray, side: int, size: int, step: int) -> np.ndarray:
    """Each patch's pixels, and then where it is."""
    grid = sliding_window_view(images.reshape(-1, side, side), (size, size), (1, 2))[
        :, ::step, ::step
    ]
    places = np.indices(grid.shape[1:3]).reshape(2, -1).T
    pixels = grid.reshape(len(images), len(places), -1)
    return np.dstack([pixels, np.broadcast_to(places, (len(images), *places.shape))])


def errors(name: str, folder: Path, seconds: dict) -> list[dict]:
    file_name, *layout = _IMAGES[name]
    with np.load(folder / "vectors" / file_name) as file:
        X, y = patches(file["X_train"][:_TRAINING], *layout), file["y_train"][:_TRAINING]
        new, truth = patches(file["X_test"][:_TEST], *layout), file["y_test"][:_TEST]
    began = time.perf_counter()
    model = sl.ImageToClass().fit(X, y)
    seconds["`ImageToClass`"] = time.perf_counter() - began
    fixed = NearestDescriptors(scales=model.metric_.scales).pairwise(new, model.pools_)
    guesses = {BASELINE: model.classes_[fixed.argmin(axis=1)], "`ImageToClass`": model.predict(new)}
    return [
        {k: 100.0 * (v[row] != truth[row]) for k, v in guesses.items()} for row in range(len(new))
    ]


def report(names: list[str], folder: Path) -> None:
    seconds = {name: {} for name in names}
    runs = {name: errors(name, folder, own) for name, own in seconds.items()}
    print_paired("Error of the closest class, %", runs, BASELINE, lower_is_better=True)
    print_seconds(list(seconds.values()))
