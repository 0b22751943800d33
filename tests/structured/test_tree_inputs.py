"""`Tree`, from each way of writing one."""

import ast
import pickle
from xml.etree import ElementTree

import numpy as np
import pytest

import similearn as sl
from similearn import Tree
from support.structures import chain, nested, random_tree

TREE = Tree(["c", "a", "b", "d"], [[3], [2, 0], [], []])


@pytest.mark.parametrize(
    "made",
    [
        Tree.from_nested(("a", "b", ("c", "d"))),
        Tree.from_nested(["a", ["b"], ["c", ["d"]]]),
        Tree.from_brackets("{a{b}{c{d}}}"),
        Tree.from_brackets(" { a {b}\n{c {d} } } "),
        Tree.from_brackets("a(b, c(d))"),
        Tree.from_brackets("a(b(), c(d))"),
        Tree.from_brackets("(a b (c d))"),
        Tree.from_brackets("(a (b) (c (d)))"),
        Tree.from_xml("<a k='v'>text<b/><!-- no --><c><d/></c></a>"),
        Tree.from_xml(ElementTree.fromstring("<a><b/><c><d/></c></a>")),
        Tree(np.array(list("abcd")), [np.array([1, 2]), (), [3], []]),
    ],
)
def test_every_notation_gives_the_same_tree(made):
    assert made == TREE
    assert hash(made) == hash(TREE)
    assert made.labels == ("a", "b", "c", "d")
    assert made != Tree.from_brackets("a(c(d), b)")
    assert made != Tree.from_brackets("a(b, c, d)")


def test_any_label_survives_writing_and_reading():
    rng, labels = (
        np.random.default_rng(0),
        ["", " ", "a b", " x ", "{", "}}", "\\", "\n", "(,)", "東"],
    )
    for size in range(1, 40):
        tree = random_tree(rng, size, labels)
        assert Tree.from_brackets(str(tree)) == Tree.from_nested(nested(tree)) == tree


@pytest.mark.parametrize(
    ("labels", "children", "message"),
    [
        ("ab", [[2], []], "Node 0 has the child 2"),
        ("ab", [[-1], []], "Node 0 has the child -1"),
        ("ab", [[1.5], []], "child 1.5"),
        ("ab", [[1], [0]], "cycle: node 0"),
        ("a", [[0]], "cycle: node 0"),
        ("abcd", [[], [], [3], [1, 2]], "cycle: node 3"),
        ("abc", [[1, 2], [2], []], "Node 2 is a child of node 0 and again of node 1"),
        ("ab", [[], []], "Nodes 0 and 1 both have no parent"),
        ("ab", [[1]], "2 labels and 1 lists"),
        ("", [], "a node or more"),
        ("ab", [1, None], "list of node numbers"),
        (["a", ["b"]], [[1], []], "node 1 .* hashed"),
        (["a", np.nan], [[1], []], "node 1 is NaN"),
    ],
)
def test_malformed_lists_are_pointed_at(labels, children, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Tree(labels, children)


@pytest.mark.parametrize(
    ("text", "place", "problem"),
    [
        ("{a{b}", 0, "never closed"),
        ("{a{b}}}", 6, "closes nothing"),
        ("{a}{b}", 3, "second tree"),
        ("{a{b}c}", 5, "must follow"),
        ("a(b, c(d)", 1, "never closed"),
        ("a(b))", 4, "closes nothing"),
        ("a(b,,c)", 4, "does not belong"),
        ("a(b)(c)", 4, "does not belong"),
        ("a, b", 1, "does not belong"),
        ("a{b}}", 1, "does not belong"),
        ("(a (b c)", 0, "never closed"),
        ("(a) b", 4, "second tree"),
        ("{a\\", 2, "nothing to escape"),
    ],
)
def test_malformed_brackets_are_pointed_at(text, place, problem):
    with pytest.raises(ValueError, match=f"character {place} .*{problem}"):
        Tree.from_brackets(text)


def test_any_text_is_a_tree_or_a_value_error():
    rng, n_read = np.random.default_rng(0), 0
    for _ in range(3000):
        try:
            tree = Tree.from_brackets("".join(rng.choice(list("{}(),ab \\"), rng.integers(9))))
        except ValueError:
            continue
        n_read += Tree.from_brackets(str(tree)) == tree
    assert n_read > 100


def test_nesting_that_contains_itself_or_explodes(monkeypatch):
    loop = ["a", ["b"]]
    loop[1].append(loop)
    with pytest.raises(ValueError, match="cycle: node 0"):
        Tree.from_nested(loop)
    with pytest.raises(ValueError, match="empty"):
        Tree.from_nested(("a", ()))
    doubled = ("a",)
    for _ in range(40):
        doubled = ("a", doubled, doubled)
    monkeypatch.setenv("SIMILEARN_MEMORY_LIMIT", "1e6")
    with pytest.raises(MemoryError, match="so many nodes"):
        Tree.from_nested(doubled)


def test_xml_text_attributes_and_namespaces(tmp_path):
    markup = '<a xmlns="u" z="1" k="&lt;">one <!-- c -->two<b/> é </a>'
    expected = ("{u}a", ("@k", ("<",)), ("@z", ("1",)), ("one two",), ("{u}b",), ("é",))
    (path := tmp_path / "a.xml").write_text(markup, encoding="utf-16")
    for document in (markup, markup.encode(), path, ElementTree.fromstring(markup)):
        assert nested(Tree.from_xml(document, text=True, attributes=True)) == expected
    with pytest.raises(ValueError, match="mismatched tag: line 2"):
        Tree.from_xml("<a>\n<b></a>")
    with pytest.raises(ValueError, match="give a Path"):
        Tree.from_xml(str(path))


def test_xml_entities_are_never_expanded(tmp_path):
    (secret := tmp_path / "secret").write_text("hidden")
    for declared in ('e "ha"', f'e SYSTEM "{secret.as_uri()}"', '% e "ha"'):
        with pytest.raises(ValueError, match="declares the entity 'e'"):
            Tree.from_xml(f"<!DOCTYPE a [<!ENTITY {declared}>]><a k='&e;'>&e;</a>", text=True)
    (dtd := tmp_path / "a.dtd").write_text('<!ENTITY e "hidden">')
    outside = f'<!DOCTYPE a SYSTEM "{dtd.as_uri()}"><a>x&e;</a>'
    assert Tree.from_xml(outside, text=True).labels == ("a", "x&e;")


def test_python_syntax():
    plain = Tree.from_ast("y = x + 1")
    assert plain == Tree.from_ast(ast.parse("b = a + 2.5"))
    assert str(plain) == "{Module{Assign{Name}{BinOp{Name}{Add}{Constant}}}}"
    assert {"y", "x", "1"} <= set(Tree.from_ast("y = x + 1", names=True).labels)
    with pytest.raises(ValueError, match="Line 2"):
        Tree.from_ast("x = 1\ny = = 2")


def test_a_chain_5000_deep(tmp_path):
    expected, inside, syntax = chain(["a"] * 5000), "a", ast.Name("x")
    for _ in range(4999):
        inside, syntax = ("a", inside), ast.Expr(syntax)
    markup = "<a>" * 5000 + "</a>" * 5000
    sl.save(sl.NeighborSearch(sl.metrics.Selkow()).fit([expected]), tmp_path / "model.slm")
    copies = [
        Tree.from_nested(inside),
        Tree.from_brackets(str(expected)),
        Tree.from_brackets("a(" * 4999 + "a" + ")" * 4999),
        Tree.from_xml(markup),
        Tree.from_xml(ElementTree.fromstring(markup)),
        pickle.loads(pickle.dumps(expected)),
    ]
    assert set(copies) == {expected}
    assert len(Tree.from_ast(syntax)) == 5000
    assert sl.load(tmp_path / "model.slm").kneighbors([inside], 1)[0] == 0
    assert len(sl.stack_pairs(copies, copies)[0]) == 1
