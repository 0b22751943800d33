"""Fit estimators of whichever `metric_learn` is on the path: `WORKER JOBS.pickle RESULTS.pickle`.

A job is a name, settings and the arguments of `fit`. The pickles hold lists, since the two sides
have different versions of NumPy.
"""

import pickle
import sys
import time
import warnings
from pathlib import Path

import metric_learn
import numpy as np


def run(name: str, settings: dict, given: list) -> dict:
    model, given = getattr(metric_learn, name)(**settings), list(map(np.array, given))
    began = time.perf_counter()
    try:
        factor = model.fit(*given).components_
    except Exception as error:
        return {"failure": type(error).__name__}
    seconds = time.perf_counter() - began
    if np.iscomplexobj(factor) or not np.isfinite(factor).all():
        return {"failure": "complex" if np.iscomplexobj(factor) else "NaN"}
    return {"seconds": seconds, "factor": factor.tolist()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    jobs = pickle.loads(Path(sys.argv[1]).read_bytes())
    Path(sys.argv[2]).write_bytes(pickle.dumps([run(*job) for job in jobs]))
