"""Fixed costs: importing, compiling, and the solver's own bookkeeping."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import islice
from statistics import median

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from similearn.optim.lbfgs import LBFGS, MEMORY

_LOAD_DIGITS = """
import similearn as sl
from sklearn.datasets import load_digits
X, y = load_digits(return_X_y=True)
learner = sl.{}()
"""


def _seconds(setup: str, statement: str, **variables: str) -> float:
    code = (
        f"import time\n{setup}\nbegan = time.perf_counter()\n{statement}\n"
        "print(time.perf_counter() - began)"
    )
    command = [sys.executable, "-c", code]
    return float(subprocess.check_output(command, env=os.environ | variables))


def measure() -> Iterator[tuple[str, float]]:
    """Names and seconds."""
    imports = [
        [_seconds("", f"import {name}") for name in ("numpy", "similearn")] for _ in range(9)
    ]
    yield "import numpy", median(times[0] for times in imports)
    yield "import similearn", median(times[1] for times in imports)
    yield "first use of sl.LMNN (imports)", _seconds("import similearn", "similearn.LMNN")
    for method in ("LMNN", "NCA", "ITML"):
        with tempfile.TemporaryDirectory() as cache:
            for state in ("empty cache", "next process"):
                setup = _LOAD_DIGITS.format(method)
                seconds = _seconds(setup, "learner.fit(X, y)", NUMBA_CACHE_DIR=cache)
                yield f"first {method} fit of digits, {state}", seconds
    yield from _solver_bookkeeping()


def _solver_bookkeeping() -> Iterator[tuple[str, float]]:
    """Both solvers on a nearly free objective with as many variables as a 64 x 64 map."""
    curvatures, start = np.logspace(0, 4, 4096), np.ones(4096)

    def bowl(x: np.ndarray) -> tuple[float, np.ndarray]:
        return float(x @ (curvatures * x)) / 2, curvatures * x

    options = {"maxiter": 200, "maxcor": MEMORY, "ftol": 0, "gtol": 0}
    solvers = {
        "SciPy's L-BFGS-B": lambda: minimize(
            bowl, start, jac=True, method="L-BFGS-B", options=options
        ),
        "similearn's L-BFGS": lambda: list(islice(LBFGS().steps(bowl, start), 201)),
    }
    with threadpool_limits(1):
        for name, solve in solvers.items():
            began = time.perf_counter()
            solve()
            yield f"200 iterations of {name}", time.perf_counter() - began
