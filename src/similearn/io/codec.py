"""Objects as JSON values plus a list of plain arrays, and back."""

import re
from pathlib import PurePath
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from similearn._utils.frozen import Frozen
from similearn._utils.typing import Array
from similearn.exceptions import ModelFileError

from .pandas_values import CONVERTERS
from .registry import known_classes

#: Booleans, numbers, text, bytes and dates: dtypes whose bytes hold no pointer.
PLAIN_KINDS = "biufUSMm"
_FITTED_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]*_")


class Encoder:
    """Collects the arrays while `encode` builds the JSON value."""

    def __init__(self) -> None:
        self.arrays: list[Array] = []
        self._numbers: dict[int, int] = {}
        self._names = {cls: name for name, cls in known_classes().items()}

    def encode(self, value: Any, where: str) -> Any:
        """`where` is the value's place in the model, for error messages."""
        if isinstance(value, np.generic):
            return {"scalar": self.encode(np.asarray(value), where)}
        if value is None or isinstance(value, bool | int | str):
            return value
        if isinstance(value, float):
            return value if np.isfinite(value) else {"float": repr(value)}
        if isinstance(value, PurePath):
            return str(value)
        if isinstance(value, bytes):
            return {"bytes": value.hex()}
        if isinstance(value, list):
            return [self.encode(entry, f"{where}[{i}]") for i, entry in enumerate(value)]
        if isinstance(value, tuple):
            return {"tuple": self.encode(list(value), where)}
        if isinstance(value, dict):
            return {"dict": self.encode([list(item) for item in value.items()], where)}
        if isinstance(value, np.ndarray):
            return self._encode_array(value, where)
        if sparse.issparse(value):
            table = sparse.csr_array(value)
            return {
                "csr": self.encode([table.data, table.indices, table.indptr, table.shape], where)
            }
        for tag, (kind, take_apart, _) in CONVERTERS.items():
            if isinstance(value, kind):
                return {tag: self.encode(take_apart(value), where)}
        if isinstance(value, np.random.RandomState):
            if "MT19937" not in str(value):
                raise TypeError(f"Cannot save {where}, a {value}. Use an integer seed.")
            return {"random_state": self.encode(value.get_state(), where)}
        if type(value) in self._names:
            return {"object": self._encode_object(value, where)}
        raise TypeError(
            f"Cannot save {where}, of type {type(value).__name__}. A model file holds no code: "
            "only similearn's learners, tasks and metrics, a Pipeline of them, and plain data."
        )

    def _encode_array(self, array: Array, where: str) -> Any:
        if array.dtype.kind not in PLAIN_KINDS:
            return {"objects": [list(array.shape), self.encode(array.ravel().tolist(), where)]}
        # A task and its learner share one metric, whose arrays are then written once.
        if id(array) not in self._numbers:
            self._numbers[id(array)] = len(self.arrays)
            self.arrays.append(array)
        return {"array": self._numbers[id(array)]}

    def _encode_object(self, value: Any, where: str) -> dict[str, Any]:
        def fields(named: dict[str, Any]) -> dict[str, Any]:
            return {name: self.encode(v, f"{where}.{name}") for name, v in named.items()}

        record: dict[str, Any] = {"class": self._names[type(value)]}
        if isinstance(value, Frozen):
            return record | {"arguments": fields(value._arguments())}
        arguments = value.get_params(deep=False)
        if isinstance(value, Pipeline):
            arguments["memory"] = None  # A cache folder belongs to one machine, and holds pickles.
        if "checkpoint" in arguments:
            arguments["checkpoint"] = None  # Or a refit would write where the file says.
        record["arguments"] = fields(arguments)
        if not isinstance(value, Pipeline | FrozenEstimator):
            state = vars(value)
            record["fitted"] = fields({k: v for k, v in state.items() if _FITTED_NAME.fullmatch(k)})
            # scikit-learn has a public way to set this, but none to read it.
            if output := state.get("_sklearn_output_config", {}).get("transform"):
                record["output"] = output
        return record


class Decoder:
    """Builds known classes through their constructors, and nothing else."""

    def __init__(self, arrays: list[Array]) -> None:
        self.arrays, self._classes = arrays, known_classes()

    def decode(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.decode(entry) for entry in value]
        if not isinstance(value, dict):
            return value
        ((tag, content),) = value.items()
        match tag:
            case "object":
                return self._decode_object(content)
            case "array":
                return self.arrays[content]
            case "scalar":
                return self.decode(content)[()]
            case "float":
                return float(content)
            case "bytes":
                return bytes.fromhex(content)
            case "tuple":
                return tuple(self.decode(content))
            case "dict":
                return dict(self.decode(content))
            case "objects":
                shape, entries = content
                return np.fromiter(self.decode(entries), object).reshape(shape)
            case "csr":
                data, indices, offsets, shape = self.decode(content)
                table = sparse.csr_array((data, indices, offsets), shape=shape)
                table.check_format(full_check=True)  # SciPy's compiled code trusts the indices.
                return table
            case _ if tag in CONVERTERS:
                return CONVERTERS[tag][2](*self.decode(content))
            case "random_state":
                return _random_state(*self.decode(content))
        raise ModelFileError(f"it holds a value of the unknown kind {tag!r}")

    def _decode_object(self, record: dict[str, Any]) -> Any:
        if (cls := self._classes.get(record["class"])) is None:
            raise ModelFileError(
                f"it names the class {record['class']!r}, which this version of similearn does "
                "not build. If a later version wrote it, upgrade"
            )
        arguments = {name: self.decode(v) for name, v in record["arguments"].items()}
        if arguments.get("memory") is not None and cls is Pipeline:
            raise ModelFileError("its Pipeline names a cache folder, from which pickles are read")
        if arguments.get("checkpoint") is not None:
            raise ModelFileError("it names a checkpoint folder, to which a fit would write")
        built = cls(**arguments)
        for name, value in record.get("fitted", {}).items():
            if not (_FITTED_NAME.fullmatch(name) and isinstance(built, BaseEstimator)):
                raise ModelFileError(f"{name!r} is not a fitted attribute")
            setattr(built, name, self.decode(value))
        if "output" in record:
            built.set_output(transform=record["output"])
        return built


def _random_state(name: str, key: Array, position: int, *rest: Any) -> np.random.RandomState:
    if not 0 <= position <= len(key) == 624:  # NumPy does not check this, and reads past the key.
        raise ModelFileError("its random state is invalid")
    generator = np.random.RandomState()
    generator.set_state((name, key, position, *rest))  # type: ignore[arg-type]
    return generator
