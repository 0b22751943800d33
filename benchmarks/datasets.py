"""The benchmark's data sets, split and scaled. Scaling is fitted on the training rows."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.decomposition import PCA
from sklearn.preprocessing import StandardScaler


class Split(NamedTuple):
    X: NDArray
    y: NDArray
    X_test: NDArray
    y_test: NDArray


BUNDLED = {"iris": load_iris, "wine": load_wine, "breast_cancer": load_breast_cancer}


def read(name: str, folder: Path) -> tuple[NDArray, NDArray]:
    """A whole table, as it is stored."""
    if name in BUNDLED:
        return BUNDLED[name](return_X_y=True)
    table = pd.read_csv(folder / "vectors" / f"{name}.csv.gz")
    y = np.unique(table.pop("label"), return_inverse=True)[1]
    return table.to_numpy(float), y


def random_split(X: NDArray, y: NDArray, seed: int) -> Split:
    """70 % of the rows to train on, and no scaling."""
    train, test = np.split(np.random.RandomState(seed).permutation(len(X)), [round(0.7 * len(X))])
    return Split(X[train], y[train], X[test], y[test])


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

    X, y = read(name.removesuffix("-4000"), folder)
    if name.startswith("letter"):
        train, test = np.arange(4000 if name == "letter-4000" else 16000), np.arange(16000, 20000)
    else:
        train, test = np.split(np.random.RandomState(0).permutation(len(X)), [int(0.7 * len(X))])
    X = StandardScaler().fit(X[train]).transform(X)
    return Split(X[train], y[train], X[test], y[test])
