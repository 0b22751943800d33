"""The benchmark's data sets, split and scaled. Scaling is fitted on the training rows."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler


class Split(NamedTuple):
    X: NDArray
    y: NDArray
    X_test: NDArray
    y_test: NDArray


def load(name: str, folder: Path) -> Split:
    if name == "digits":
        X, y = load_digits(return_X_y=True)
        train, test = np.split(np.random.RandomState(0).permutation(len(X)), [1300])
        return Split(X[train] / 16, y[train], X[test] / 16, y[test])
    if name == "fashion":
        with np.load(folder / "vectors" / "fashion_mnist.npz") as file:
            X, X_test = file["X_train"] / 255, file["X_test"] / 255
            pca = PCA(100, svd_solver="covariance_eigh").fit(X)
            return Split(pca.transform(X), file["y_train"], pca.transform(X_test), file["y_test"])

    table = pd.read_csv(folder / "vectors" / f"{name.removesuffix('-4000')}.csv.gz")
    y = np.unique(table.pop("label"), return_inverse=True)[1]
    X = table.to_numpy(float)
    if name.startswith("letter"):
        train, test = np.arange(4000 if name == "letter-4000" else 16000), np.arange(16000, 20000)
    else:
        train, test = np.split(np.random.RandomState(0).permutation(len(X)), [int(0.7 * len(X))])
    X = StandardScaler().fit(X[train]).transform(X)
    return Split(X[train], y[train], X[test], y[test])
