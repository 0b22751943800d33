"""Labelled, ordered trees."""

import ast
from collections.abc import Hashable, Iterable, Sequence
from numbers import Integral
from typing import Any, Self

from similearn._utils.frozen import Frozen
from similearn._utils.typing import Items

from . import _brackets, _walks, _xml
from ._checks import check_labels, each_item


class Tree(Frozen):
    """A rooted tree whose nodes have labels, and whose children are in order.

    It is immutable, and equal to any tree of the same shape and labels. Nothing about it is
    recursive, so it can be of any depth. The `from_` methods number the nodes in preorder.

    Parameters
    ----------
    labels : sequence of hashable values
        One for each node.
    children : sequence of sequences of int
        Each node's children, from left to right. The root is the node that is no one's child.

    Attributes
    ----------
    labels, children : tuples
    root : int

    Examples
    --------
    >>> tree = Tree(["a", "b", "c"], [[1, 2], [], []])
    >>> tree == Tree.from_nested(("a", "b", "c")) == Tree.from_brackets("a(b, c)")
    True
    >>> len(tree), str(tree)
    (3, '{a{b}{c}}')
    """

    def __init__(self, labels: Iterable[Hashable], children: Iterable[Iterable[int]]) -> None:
        self.labels = check_labels(labels, "node")
        self.children, parents = _check_children(children, len(self.labels))
        self.root = _only_root(parents)
        #: The nodes in postorder; in that order too, their subtrees' sizes and their depths.
        self._postorder, self._sizes, self._depths = _postorder(self.children, self.root)
        if len(self._postorder) < len(self):
            raise _cycle_error(parents, min(set(range(len(self))).difference(self._postorder)))
        self._symbols = tuple(self.labels[node] for node in self._postorder)

    @classmethod
    def from_nested(cls, nested: Any) -> Self:
        """From tuples or lists, each a label and then the children. A leaf may be a bare label.

        >>> print(Tree.from_nested(("+", ("*", 2, "x"), 1)))
        {+{*{2}{x}}{1}}
        """
        return cls(*_walks.of_nested(nested))

    @classmethod
    def from_brackets(cls, text: str) -> Self:
        """From `{a{b}{c}}`, `a(b, c)`, or the Penn Treebank's `(a b c)`.

        The first character tells which. A backslash makes the next character part of a label.
        """
        return cls(*_brackets.parse(text))

    @classmethod
    def from_xml(cls, document: Any, *, text: bool = False, attributes: bool = False) -> Self:
        """From XML as a string or bytes, a `Path`, or an ElementTree element. Tags are the labels.

        With `text`, each run of text is a leaf. With `attributes`, each is a child "@name" whose
        leaf is its value. No entity is expanded and nothing is fetched: a document that declares
        one is refused, and a reference to one of an outside DTD stays as it is written.
        """
        return cls(*_xml.parse(document, text, attributes))

    @classmethod
    def from_ast(cls, code: str | ast.AST, *, names: bool = False) -> Self:
        """From Python source, which is not run, or its syntax tree. Node types are the labels.

        With `names`, identifiers and constants are leaves too.

        >>> print(Tree.from_ast("f(1)", names=True))
        {Module{Expr{Call{Name{f}}{Constant{1}}}}}
        """
        return cls(*_walks.of_syntax(code, names))

    def __len__(self) -> int:
        return len(self.labels)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Tree):
            return NotImplemented
        return (self._sizes, self._symbols) == (other._sizes, other._symbols)

    def __hash__(self) -> int:
        return hash((self._sizes, self._symbols))

    def __str__(self) -> str:
        """The curly notation of `from_brackets`."""
        return _brackets.write(self.labels, self.children, self.root)

    def __repr__(self) -> str:
        text = str(self)
        return f"<Tree of {len(self)} nodes: {text[:60]}{'...' * (len(text) > 60)}>"


def as_tree(item: Any) -> Tree:
    if isinstance(item, Tree):
        return item
    if isinstance(item, str):
        return Tree.from_brackets(item)
    if isinstance(item, tuple | list):
        return Tree.from_nested(item)
    raise TypeError(
        f"{item!r:.40} is not a Tree, nested tuples, or text in bracket notation. If stack_pairs "
        "made a table of your tuples, convert them first, with Tree.from_nested."
    )


def check_trees(items: Items, name: str = "X") -> list[Tree]:
    if isinstance(items, Tree):
        raise TypeError(f"{name} must be a list of trees; got one tree. Put it in a list.")
    return each_item(items, name, "trees", as_tree)


def _check_children(children: Any, n_nodes: int) -> tuple[tuple[tuple[int, ...], ...], list[int]]:
    """The lists, and each node's parent or -1."""
    try:
        lists = [list(own) for own in children]
    except TypeError:
        raise TypeError(
            "children must have a list of node numbers for each node, which is empty for a leaf."
        ) from None
    if len(lists) != n_nodes or not n_nodes:
        raise ValueError(
            "A tree needs a node or more, each with a label and a list of children; got "
            f"{n_nodes} labels and {len(lists)} lists."
        )
    parents = [-1] * n_nodes
    for node, own in enumerate(lists):
        for child in own:
            if not (isinstance(child, Integral) and 0 <= int(child) < n_nodes):
                raise ValueError(
                    f"Node {node} has the child {child!r:.40}, and the nodes are numbered from 0 "
                    f"to {n_nodes - 1}."
                )
            if parents[child] >= 0:
                raise ValueError(
                    f"Node {child} is a child of node {parents[child]} and again of node {node}. "
                    "In a tree it has one parent, and there is no cycle."
                )
            parents[child] = node
    return tuple(tuple(map(int, own)) for own in lists), parents


def _only_root(parents: list[int]) -> int:
    roots = [node for node, parent in enumerate(parents) if parent < 0]
    if not roots:
        raise _cycle_error(parents, 0)
    if len(roots) > 1:
        raise ValueError(
            f"Nodes {roots[0]} and {roots[1]} both have no parent, and a tree has one root. Add a "
            "node above them."
        )
    return roots[0]


def _cycle_error(parents: list[int], node: int) -> ValueError:
    """`node` does not descend from a root."""
    seen = set()
    while node not in seen:
        seen.add(node)
        node = parents[node]
    return ValueError(f"The children form a cycle: node {node} is its own ancestor.")


def _postorder(children: Sequence[Sequence[int]], root: int) -> tuple[tuple[int, ...], ...]:
    order, depths, sizes, waiting = [], [], [1] * len(children), [(root, 0)]
    while waiting:  # A parent, then its children from the right: postorder, backwards.
        node, depth = waiting.pop()
        order.append(node)
        depths.append(depth)
        waiting += [(child, depth + 1) for child in children[node]]
    for node in reversed(order):
        sizes[node] += sum(sizes[child] for child in children[node])
    return tuple(order[::-1]), tuple(sizes[node] for node in order[::-1]), tuple(depths[::-1])
