"""What a model is, and what of the training data it holds."""

from collections.abc import Iterator
from typing import Any

from sklearn.base import BaseEstimator

from similearn._utils.frozen import Frozen
from similearn._utils.items import count
from similearn._utils.memory import format_bytes
from similearn.metrics import BregmanDistance, KernelPCAMap, LinkedDistance, NearestMap
from similearn.search import ReferenceIndex
from similearn.tables import TableEncoder
from similearn.tables.names import listed
from similearn.tasks import RecordMatcher
from similearn.tasks.auto.plain import name_of

from .model import Model
from .results import print_table, say

#: The attributes in which objects keep training rows, as they are or transformed.
_ROWS: dict[type, tuple[str, ...]] = {
    ReferenceIndex: ("items",),
    KernelPCAMap: ("landmarks",),
    NearestMap: ("prototypes",),
    LinkedDistance: ("prototypes",),
    BregmanDistance: ("landmarks",),
    BaseEstimator: ("landmarks_", "anchors_"),
}
_LEADERS = 8


def describe(model: Model) -> dict[str, Any]:
    last, race, encoder = model.last, model.race, model.table_encoder
    parts = list(_parts(model.whole, set()))
    stores = [n_rows for part in parts for n_rows in _rows_kept(part)]
    has_roles = encoder is not None and "sides" not in model.source
    return {
        "file": str(model.path),
        "bytes": model.path.stat().st_size,
        "task": None if last is model.learner or last is race else type(last).__name__,
        "method": name_of(model.learner),
        "greater_is_closer": getattr(getattr(last, "metric_", last), "greater_is_closer", None),
        "label": model.source.get("label"),
        "classes": getattr(last, "classes_", None),
        "n_features": getattr(last, "n_features_in_", None),
        "columns": encoder.roles_ if encoder and has_roles else getattr(last, "kinds_", None),
        "encoder": encoder and encoder.encoder_,
        "contains_training_rows": bool(stores),
        "n_training_rows": max(stores, default=0),
        "other_contents": sorted({said for part in parts for said in _other_contents(part)}),
        "measure": race and race.measure_,
        "kept_baseline": race and race.kept_baseline_,
        "leaderboard": race and race.leaderboard_,
    }


def _parts(value: Any, seen: set[int]) -> Iterator[Any]:
    """Every estimator and metric object inside a value."""
    if id(value) in seen:
        return
    seen.add(id(value))
    inner: Any = value if isinstance(value, list | tuple) else ()
    if isinstance(value, BaseEstimator | Frozen):
        yield value
        inner = vars(value).values()
    elif isinstance(value, dict):
        inner = value.values()
    for entry in inner:
        yield from _parts(entry, seen)


def _rows_kept(part: Any) -> Iterator[int]:
    for kind, names in _ROWS.items():
        for name in names if isinstance(part, kind) else ():
            if hasattr(kept := vars(part).get(name), "__len__"):
                yield count(kept)


def _other_contents(part: Any) -> Iterator[str]:
    for state in getattr(part, "states_", {}).values() if isinstance(part, TableEncoder) else ():
        kinds = {
            "median": "column medians",
            "categories": "category names",
            "words": "the texts' words",
        }
        yield from (kinds[key] for key in state if key in kinds)
    if isinstance(part, RecordMatcher):
        yield "hashes of the words that occur twice or more"
    if "ids" in vars(part).get("source_", ()):
        yield "the rows' ids and labels"
    if getattr(part, "input_kind", "") == "string":
        yield "the strings' symbols"
    if getattr(part, "input_kind", "") in ("tree", "graph"):
        yield "the nodes' labels"


def print_description(found: dict[str, Any]) -> None:
    task = f", in a {found['task']}" if found["task"] else ""
    say(f"{found['file']} ({format_bytes(found['bytes'])}): {found['method']}{task}")
    if found["greater_is_closer"] is not None:
        say("Its values are " + ("similarities." if found["greater_is_closer"] else "distances."))
    if found["classes"] is not None:
        say(f"Classes: {listed(found['classes'])}")
    roles = found["columns"] or {}
    for role in dict.fromkeys(roles.values()):
        say(f"Columns ({role}): {listed(name for name in roles if roles[name] == role)}")
    if found["encoder"]:
        say(f"Encoder: {found['encoder']} (its name, not its weights)")
    if found["contains_training_rows"]:
        n_rows = found["n_training_rows"]
        say(f"This file contains {n_rows} training rows. Share it only as you would the data.")
    else:
        say("This file contains no training rows.")
    if found["other_contents"]:
        say(f"It holds {'; '.join(found['other_contents'])}.")
    if found["leaderboard"] is not None:
        _print_race(found["leaderboard"], found["measure"], found["kept_baseline"])


def _print_race(board: Any, measure: str, kept_baseline: bool) -> None:
    say("No learner clearly beat the baseline, so that was kept." if kept_baseline else "")
    say(f"The race, by held-out {measure} (the best of many is somewhat high):")
    rows = [
        (
            e.method,
            e.status,
            str(e.last_round),
            f"{e.score:.4f}",
            f"{e.gain:+.4f} ± {e.gain_standard_error:.4f}",
        )
        for e in board[board.last_round > 0][:_LEADERS].itertuples()
    ]
    print_table(("method", "status", "round", "score", "over the baseline"), rows, n_text=2)
    say(*(f"{e.method} failed: {e.reason}" for e in board[board.status == "failed"].itertuples()))
