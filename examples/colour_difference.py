"""Learn how different two colours look.

With the data folder: colour/colour_differences.csv.gz, the observers' judgements in the BFD-P,
Leeds, RIT-DuPont and Witt sets, as gathered by Melgosa, Huertas and Berns (2008).
"""

import gallery
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import similearn as sl

options = gallery.arguments(__doc__)
if options.data:
    print("Data: colour differences that observers saw.")
    table = pd.read_csv(options.data / "colour" / "colour_differences.csv.gz")
    first, second = table[["L1", "a1", "b1"]].to_numpy(), table[["L2", "a2", "b2"]].to_numpy()
    seen = table.label.to_numpy()
else:
    print("Data: generated pairs of colours, judged by the CIE94 formula with noise.")
    rng, n_pairs = np.random.default_rng(0), 1500 if options.small else 6000
    first = rng.uniform([30, -60, -60], [80, 60, 60], (n_pairs, 3))
    second = first + rng.normal(0, 1.5, first.shape)
    chroma = np.hypot(*first[:, 1:].T)
    by_light, by_chroma = (second - first)[:, 0] ** 2, (np.hypot(*second[:, 1:].T) - chroma) ** 2
    by_hue = np.sum((second - first) ** 2, axis=1) - by_light - by_chroma
    squares = by_light + by_chroma / (1 + 0.045 * chroma) ** 2 + by_hue / (1 + 0.015 * chroma) ** 2
    seen = np.sqrt(squares) * rng.lognormal(0, 0.05, n_pairs)

# The items are colours in CIELAB, and each pair carries the difference that was seen.
X, rows = np.r_[first, second], np.arange(2 * len(seen)).reshape(2, -1).T
pairs = sl.Pairs(rows, n_samples=len(X), values=seen)
train, test = sl.split_constraints(pairs, test_size=0.25, random_state=0)

model = sl.LocalMetricRegression(random_state=0).fit(X, train)

stress = sl.evaluation.stress
gallery.compare(
    "STRESS on held-out pairs",
    {
        "CIELAB, Euclidean": stress(sl.metrics.Euclidean(), X, test),
        "LocalMetricRegression": stress(model, X, test),
    },
    lower_is_better=True,
)

# Around each region's centre, the colours of equal lightness that look three units away.
figure, ax = plt.subplots()
angles = np.linspace(0, 2 * np.pi, 60)
circle = np.c_[np.cos(angles), np.sin(angles)]
for centre, matrix in zip(model.metric_.centres, model.metric_.matrices(), strict=False):
    lengths = np.sqrt(np.sum(circle @ matrix[1:, 1:] * circle, axis=1, keepdims=True))
    ax.plot(*(centre[1:] + 3 * circle / lengths).T, color="C0", linewidth=1)
ax.set(xlabel="a*", ylabel="b*", aspect="equal", xlim=(-90, 90), ylim=(-90, 110))
gallery.save(figure, options.picture)
