"""What the checks of structured items share."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any, TypeVar

import numpy as np

from similearn._utils.items import count
from similearn._utils.typing import Items
from similearn.constraints import TwoSided

Item = TypeVar("Item")


def each_item(items: Items, name: str, noun: str, convert: Callable[[Any], Item]) -> list[Item]:
    """The converted items. An error is told which row it came from."""
    if isinstance(items, TwoSided):
        items = [items[row] for row in range(len(items))]
    if hasattr(items, "columns") or hasattr(items, "tocsr"):
        raise TypeError(f"{name} must be a list of {noun}; got a table. Select one column.")
    count(items)  # Refuses one bare string.
    converted = []
    for row, item in enumerate(items):
        try:
            converted.append(convert(item))
        except (TypeError, ValueError) as error:
            kind = TypeError if isinstance(error, TypeError) else ValueError
            raise kind(f"Row {row} of {name}: {error}") from None
    return converted


def check_labels(labels: Iterable[Any], owner: str) -> tuple[Hashable, ...]:
    """`owner` is what has a label, such as "node"."""
    plain = np.bool_, np.integer, np.floating, np.character
    found = tuple(label.item() if isinstance(label, plain) else label for label in labels)
    for number, label in enumerate(found):
        try:
            hash(label)
        except TypeError:
            raise TypeError(
                f"The label of {owner} {number} is {label!r:.40}, which cannot be hashed. Use "
                "text, a number or a tuple."
            ) from None
        if isinstance(label, float) and label != label:
            raise ValueError(
                f"The label of {owner} {number} is NaN, which equals no label. Use None."
            )
    return found
