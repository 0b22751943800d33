"""Add classes to a nearest-class-mean classifier, without fitting it again.

With the data folder: multitask/isolet_1_5.npz, the spoken letters of Cole and Fanty (1990).
"""

import gallery
import numpy as np
from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split
from sklearn.neighbors import NearestCentroid

import similearn as sl
from similearn import plot

options = gallery.arguments(__doc__)
if options.data:
    print("Data: ISOLET.")
    with np.load(options.data / "multitask" / "isolet_1_5.npz") as file:
        X, y = file["X"], file["y"]
else:
    print("Data: 24 generated classes, which differ in 10 of 30 directions.")
    X, y = make_classification(
        1000 if options.small else 5000, 30, n_informative=10, n_redundant=0, n_classes=24,
        n_clusters_per_class=1, class_sep=2.5, shuffle=False, scale=[1] * 10 + [5] * 20,
        random_state=0,
    )  # fmt: skip
X, X_test, y, y_test = train_test_split(X, y, stratify=y, random_state=0)

# The metric is learned before every fourth class exists.
late = np.unique(y)[::4]
ncm = sl.NCM(scale=None).fit(X[~np.isin(y, late)], y[~np.isin(y, late)])

# A new class needs only its mean, here of ten examples.
shots = np.concatenate([np.flatnonzero(y == label)[:10] for label in late])
ncm.add_classes(X[shots], y[shots])

seen = np.r_[np.flatnonzero(~np.isin(y, late)), shots]
euclidean = NearestCentroid().fit(X[seen], y[seen])
X_late, y_late = X_test[np.isin(y_test, late)], y_test[np.isin(y_test, late)]
gallery.compare(
    "Accuracy on the added classes, among all the classes",
    {"Euclidean": euclidean.score(X_late, y_late), "NCM": np.mean(ncm.predict(X_late) == y_late)},
)
gallery.save(plot.embedding(ncm, X_late, y_late)[0].figure, options.picture)
