"""Learn a classifier and its similarity from few labels, and certify its error.

With the data folder: vectors/australian.csv.gz, Ross Quinlan's credit applications from UCI.
"""

import gallery
import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split

import similearn as sl
from similearn import plot

options = gallery.arguments(__doc__)
if options.data:
    print("Data: Australian credit applications.")
    table = pd.read_csv(options.data / "vectors" / "australian.csv.gz")
    y, X = table.pop("label").to_numpy(), table.to_numpy()
else:
    print("Data: two generated classes, which differ in 2 of 20 features.")
    X, y = make_classification(
        600, 20, n_redundant=0, n_clusters_per_class=1, class_sep=1.5, random_state=0
    )
X, X_new, y, y_new = train_test_split(X, y, test_size=0.5, random_state=0)

# Thirty rows keep their labels. JSL uses the others as landmarks to compare items with.
n_labels = 30
jsl = sl.JSL(alpha=0.1, random_state=0).fit(X, np.where(np.arange(len(y)) < n_labels, y, np.nan))
neighbours = sl.NeighborsClassifier(sl.PlainMetric()).fit(X[:n_labels], y[:n_labels])

gallery.compare(
    f"Accuracy from {n_labels} labels",
    {"3-NN, standardised": neighbours.score(X_new, y_new), "JSL": jsl.score(X_new, y_new)},
)

# The certificate holds because the fit never saw these rows.
certificate = sl.certify(jsl, X_new, y_new)
print(certificate)
gallery.save(plot.bound(certificate).figure, options.picture)
