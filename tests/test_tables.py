import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import similearn as sl
from support.command import animals

TEXTS = [
    f"the {a} {b} sat {c}" for a in ("red", "old") for b in ["cat", "dog", "cow"] for c in "ab"
]


def column(values, **settings):
    return sl.TableEncoder(**settings).fit_transform(pd.DataFrame({"x": values})).ravel().tolist()


def test_each_kind_of_column_and_what_the_user_is_told():
    table = pd.DataFrame(
        {
            "customer_id": np.arange(12) * 7,
            "row": np.arange(12),
            "code": [f"A{i}" for i in range(12)],
            "price": ["$1,200.50", "n/a", *["$3.00"] * 10],
            "zip": ["01234", "98765"] * 6,
            "day": ["1970-01-02", "3 Jan 1970"] * 6,
            "review": TEXTS,
            "blank": None,
            "country": "FR",
        }
    )
    encoder = sl.TableEncoder()
    X = pd.DataFrame(encoder.fit_transform(table), columns=encoder.get_feature_names_out())
    roles = "id id id number category date text empty constant"
    assert list(encoder.roles_.values()) == roles.split()
    assert X.iloc[:2, :4].to_numpy().tolist() == [[1200.5, 1, 0, 1], [3, 0, 1, 2]]
    assert list(X)[:5] == ["price", "zip=01234", "zip=98765", "day", "review[0]"]
    assert all(repr(name) in " ".join(encoder.notes_) for name in table)


@pytest.mark.parametrize(
    ("written", "values"),
    [
        (["1.234,5", "2,5"], [1234.5, 2.5]),
        (["1,234.5", "(2.5)"], [1234.5, -2.5]),
        (["1 234,5", "−2"], [1234.5, -2]),
        (["07", *"12345"], [7, 1, 2, 3, 4, 5]),
        (["5%", "12.5 %"], [0.05, 0.125]),
        (["1.234", "2.345"], [1.234, 2.345]),
        (["13/01/1970", "02/01/1970"], [12, 1]),
        (["01/13/1970", "02/01/1970"], [12, 31]),
    ],
)
def test_notations(written, values):
    assert column(written) == pytest.approx(values)


def test_what_is_ambiguous_needs_a_setting():
    with pytest.raises(ValueError, match="two ways"):
        column(["1,234", "2,345"])
    assert column(["1,234", "2,345"], decimal=".") == [1234, 2345]
    assert column(["1,234", "2,345"], decimal=",") == [1.234, 2.345]


def test_a_stray_word_does_not_make_categories():
    values = ["1.5", "2.5", "3.5", "broken"]
    with pytest.raises(ValueError, match="'broken' in column 'x', row 3, is not a number"):
        column(values)
    assert column(values, missing=["broken"]) == [1.5, 2.5, 3.5, 2.5]
    assert column([1.5, -999, 2.5], missing=["-999"]) == [1.5, 2, 2.5]


def test_text_alone_is_scikit_learns_tfidf():
    expected = TfidfVectorizer(sublinear_tf=True, token_pattern=r"\w+").fit_transform(TEXTS)
    assert_allclose(sl.TableEncoder().fit_transform(TEXTS).toarray(), expected.toarray())


def test_single_words_are_strings():
    words = ["cat", "cart", "dog", "dot"]
    assert sl.TableEncoder().fit_transform(pd.DataFrame({"word": words})) == words


def test_new_rows_get_the_training_medians_and_a_warning(tmp_path):
    table = animals().drop(columns="species")
    sl.save(sl.TableEncoder().fit(table), tmp_path / "m.slm")
    new = pd.DataFrame({"Colour": ["vert"], "LEGS": [4], "mass": [1.0], "length": [None]})
    with pytest.warns(sl.DataWarning) as warned:
        X = sl.load(tmp_path / "m.slm").transform(new)
    assert_array_equal(X, [[table.length.median(), 1, 4, 0, 0]])
    assert ["'vert'" in str(w.message) for w in warned] == [True, False]


def test_in_a_pipeline():
    table, model = animals(), make_pipeline(sl.TableEncoder(), sl.NeighborsClassifier(sl.NCA()))
    assert cross_val_score(model, table.drop(columns="species"), table.species).mean() > 0.9
