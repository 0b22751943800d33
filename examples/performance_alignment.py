"""Align two performances of a piece, by learning which channels to listen to.

With the data folder: alignment/vienna4x22_chroma.jsonl.gz, derived from Werner Goebl's Vienna 4x22
Piano Corpus (1999). Channels of noise are added, since plain DTW is hard to beat without them.
"""

import gallery
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

import similearn as sl

options, rng = gallery.arguments(__doc__), np.random.default_rng(0)
if options.data:
    print("Data: 22 pianists who play one piece.")
    table = pd.read_json(options.data / "alignment" / "vienna4x22_chroma.jsonl.gz", lines=True)
    table = table[table.piece == table.piece[0]]
    music = [np.array(series, float) for series in table.series]
    beats = np.unique(np.concatenate(table.beats.tolist()))
    times = [np.interp(beats, row.beats, row.frames) for row in table.itertuples()]
else:
    print("Data: a generated tune, played at uneven tempos.")
    tune, n_steps = (
        gaussian_filter1d(rng.normal(size=(300, 4)), 4, axis=0),
        60 if options.small else 200,
    )
    tempos, beats = rng.uniform(0.6, 1.6, 22), np.linspace(0, 1, 20)
    music = [tune[(299 * np.linspace(0, 1, n_steps) ** tempo).astype(int)] for tempo in tempos]
    times = [(n_steps - 1) * beats ** (1 / tempo) for tempo in tempos]

loudness = 8 * np.concatenate(music).std()
hums = [gaussian_filter1d(rng.normal(0, loudness, (len(m), 6)), 3, axis=0) for m in music]
X = [np.c_[notes, hum] for notes, hum in zip(music, hums, strict=True)]

# Each pair carries its true alignment: the times at which the two play the same beats.
rows = np.arange(22).reshape(11, 2)
truth = sl.Pairs(rows, n_samples=22, values=[np.c_[times[a], times[b]] for a, b in rows])
mltsa = sl.MLTSA().fit(X[:12], truth[:12])

models, length = {"DTW": sl.metrics.DTW(), "MLTSA": mltsa}, np.mean([*map(len, X)])
error = sl.evaluation.alignment_error
gallery.compare(
    "Error on new performances, as a share of their length",
    {name: error(model, X[12:], truth[12:]) / length for name, model in models.items()},
    lower_is_better=True,
)

figure, ax = plt.subplots()
ax.plot(times[20], times[21], color="0.8", linewidth=6, label="true")
for name, model in models.items():
    ax.plot(*model.align(X[20], X[21]).T, label=name)
ax.set(xlabel="step of one performance", ylabel="step of the other")
ax.legend()
gallery.save(figure, options.picture)
