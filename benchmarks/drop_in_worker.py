"""Fit estimators of whichever `metric_learn` is on the path: `WORKER JOBS.pickle RESULTS.pickle`.

A job is a name, settings and the arguments of `fit`. The pickles hold lists, since the two sides
have different versions of NumPy.
"""

import pickle
import signal
import sys
import time
import warnings
from pathlib import Path

import metric_learn
import numpy as np

MOST_SECONDS = 300


def give_up(*_: object) -> None:
    raise TimeoutError


def run(name: str, settings: dict, given: list) -> dict:
    model, given = getattr(metric_learn, name)(**settings), list(map(np.array, given))
    began = time.perf_counter()
    try:
        signal.alarm(MOST_SECONDS)
        factor = model.fit(*given).components_
    except Exception as error:
        return {"failure": type(error).__name__}
    finally:
        signal.alarm(0)
    seconds = time.perf_counter() - began
    if np.iscomplexobj(factor) or not np.isfinite(factor).all():
        return {"failure": "complex" if np.iscomplexobj(factor) else "NaN"}
    if not factor.any():
        return {"failure": "zero"}
    return {"seconds": seconds, "factor": factor.tolist()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    signal.signal(signal.SIGALRM, give_up)
    jobs = pickle.loads(Path(sys.argv[1]).read_bytes())
    Path(sys.argv[2]).write_bytes(pickle.dumps([run(*job) for job in jobs]))
