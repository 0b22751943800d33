"""From nested Python objects to a tree's labels and lists of children, without recursion."""

import ast
from collections.abc import Callable, Iterable
from typing import Any

from similearn._utils.memory import check_memory

Parts = tuple[list[Any], list[list[int]]]
_CLOSE = object()


class TreeBuilder:
    """Takes the nodes in preorder. `path` is those that are open."""

    def __init__(self) -> None:
        self.labels: list[Any] = []
        self.children: list[list[int]] = []
        self.path: list[int] = []

    def open(self, label: Any) -> None:
        if self.path:
            self.children[self.path[-1]].append(len(self.labels))
        self.path.append(len(self.labels))
        self.labels.append(label)
        self.children.append([])
        # A few nested tuples that share their parts can stand for billions of nodes.
        if not len(self.labels) % 2**16:
            check_memory(600 * len(self.labels), "A tree of so many nodes", "Split it")

    def close(self) -> None:
        self.path.pop()

    def leaf(self, label: Any) -> None:
        self.open(label)
        self.close()

    def parts(self) -> Parts:
        return self.labels, self.children


def walk(top: Any, split: Callable[[Any], tuple[Any, Iterable[Any]]]) -> Parts:
    """`split` gives an object's label and its children."""
    builder, waiting = TreeBuilder(), [top]
    above: dict[int, int] = {}
    while waiting:
        if (part := waiting.pop()) is _CLOSE:
            builder.close()
            above.popitem()
            waiting.pop()
            continue
        if id(part) in above:
            raise ValueError(f"The nesting has a cycle: node {above[id(part)]} contains itself.")
        label, children = split(part)
        above[id(part)] = len(builder.labels)
        builder.open(label)
        waiting += [part, _CLOSE, *reversed(list(children))]  # Held, so its id is not reused.
    return builder.parts()


def of_nested(nested: Any) -> Parts:
    def split(part: Any) -> tuple[Any, Iterable[Any]]:
        if not isinstance(part, tuple | list):
            return part, ()
        if not part:
            raise ValueError("A node is a label and then its children, and one is empty.")
        return part[0], part[1:]

    return walk(nested, split)


def of_syntax(code: Any, names: bool) -> Parts:
    if isinstance(code, str):
        try:
            code = ast.parse(code)
        except SyntaxError as error:
            raise ValueError(f"Line {error.lineno} is not Python: {error.msg}.") from None
        except ValueError as error:  # A lone surrogate; before Python 3.12, a null too.
            raise ValueError(f"The source is not Python: {error}.") from None
        except (RecursionError, MemoryError):
            raise ValueError("The source is nested too deeply for Python's parser.") from None
    if not isinstance(code, ast.AST):
        raise TypeError(f"Give Python source as text, or an ast node; got {code!r:.40}.")

    def split(part: Any) -> tuple[Any, Iterable[Any]]:
        if not isinstance(part, ast.AST):
            return str(part), ()
        if isinstance(part, ast.Constant):
            return "Constant", [repr(part.value)] * names
        fields = (
            value if isinstance(value, list) else [value] for _, value in ast.iter_fields(part)
        )
        return type(part).__name__, [
            child
            for field in fields
            for child in field
            if isinstance(child, (ast.AST, str) if names else ast.AST)
            and not isinstance(child, ast.expr_context)
        ]

    return walk(code, split)
