"""Verify the faces of people who were never seen in training.

With the data folder: faces/yale.npz, the Yale faces of Belhumeur, Hespanha and Kriegman (1997).
"""

import gallery
import numpy as np
from scipy.ndimage import gaussian_filter
from sklearn.decomposition import PCA
from sklearn.model_selection import GroupShuffleSplit

import similearn as sl
from similearn import plot

options = gallery.arguments(__doc__)
if options.data:
    print("Data: the Yale faces.")
    with np.load(options.data / "faces" / "yale.npz") as file:
        pixels, people = file["X"].astype(float), file["y"]
else:
    print("Data: generated pictures of 16 x 16, a pattern for each person under changing light.")
    rng, n_people = np.random.default_rng(0), 30 if options.small else 90
    people = np.arange(n_people).repeat(10)
    patterns = gaussian_filter(rng.normal(size=(n_people + 5, 16, 16)), (0, 1, 1)).reshape(-1, 256)
    lights = rng.normal(size=(len(people), 5)) @ patterns[-5:]
    pixels = patterns[people] + lights + rng.normal(0, 0.2, lights.shape)

# Split by person. A split by picture would only test faces that the metric already knows.
known, new = next(GroupShuffleSplit(test_size=1 / 3, random_state=0).split(pixels, groups=people))
X = PCA(40, random_state=0).fit(pixels[known]).transform(pixels)

# The components share a unit, so they are not standardised.
ldml = sl.LDML(scale=None, random_state=0).fit(X[known], people[known])

pairs = sl.sample_pairs(people[new], 1000, random_state=0)
euclidean = sl.metrics.Euclidean()
auc = sl.evaluation.pair_auc
gallery.compare(
    "Area under the ROC curve, on new people",
    {"PCA, Euclidean": auc(euclidean, X[new], pairs), "PCA, LDML": auc(ldml, X[new], pairs)},
)

# A verifier turns the distance into a decision, with a threshold set on people that it holds out.
verifier = sl.PairVerifier(ldml, random_state=0).fit(X[known], people[known])
print(f"It decides {verifier.score(X[new], people[new]):.0%} of the new pairs rightly.")

gallery.save(plot.scores(verifier, X[new], pairs, baseline=euclidean)[0].figure, options.picture)
