"""Steer a clustering with a few pairs that must, or must not, share a cluster.

With the data folder: vectors/segment.csv.gz, the UCI image segments of the University of
Massachusetts.
"""

import gallery
import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

import similearn as sl
from similearn import plot

options = gallery.arguments(__doc__)
if options.data:
    print("Data: image segments.")
    table = pd.read_csv(options.data / "vectors" / "segment.csv.gz")
    kinds, X, n_pairs = table.pop("label").factorize()[0], table.to_numpy(), 200
else:
    print("Data: scikit-learn's irises.")
    (X, kinds), n_pairs = load_iris(return_X_y=True), 30
n_clusters = kinds.max() + 1

# In practice someone answers "are these two alike?". Here the true classes answer.
pairs = sl.sample_pairs(kinds, n_pairs, random_state=0)

# MPCKMeans finds the clusters and the metric together.
model = sl.MPCKMeans(n_clusters=n_clusters, random_state=0).fit(X, pairs)
plain = KMeans(n_clusters, n_init=10, random_state=0).fit(scale(X))

unasked = np.setdiff1d(np.arange(len(X)), pairs.indices)
gallery.compare(
    "Adjusted Rand index, on the rows in no pair",
    {
        "k-means, standardised": adjusted_rand_score(kinds[unasked], plain.labels_[unasked]),
        "MPCKMeans": adjusted_rand_score(kinds[unasked], model.labels_[unasked]),
    },
)
gallery.save(plot.embedding(model, X, model.labels_)[0].figure, options.picture)
