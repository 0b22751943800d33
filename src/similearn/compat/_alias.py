"""Making `import metric_learn` give similearn's, for code that cannot be edited."""

import sys
from pathlib import Path

from . import metric_learn

#: On Python's path, this folder does the same as `alias_metric_learn`.
FOLDER = str(Path(__file__).with_name("_on_path"))


def alias_metric_learn() -> None:
    """From now on, `import metric_learn` gives `similearn.compat.metric_learn`.

    That holds in this process, and in the workers that joblib and multiprocessing start afterwards.
    It is refused if metric-learn itself has been imported, since the two would be mixed.
    """
    present = sys.modules.get("metric_learn", metric_learn)
    if present is not metric_learn and str(Path(present.__file__ or "").parent) != FOLDER:
        raise ImportError(
            f"metric_learn is already imported, from {present.__file__}. Call alias_metric_learn "
            "before anything imports it."
        )
    for name, module in list(sys.modules.items()):
        if f"{name}.".startswith(f"{metric_learn.__name__}."):
            sys.modules[name.removeprefix(f"{__package__}.")] = module
    if FOLDER not in sys.path:
        sys.path.insert(0, FOLDER)
