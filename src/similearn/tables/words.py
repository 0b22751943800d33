"""Free text as vectors: tf-idf, or a sentence encoder."""

import functools
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import randomized_svd

from similearn._utils.extras import import_extra
from similearn._utils.memory import slices
from similearn._utils.progress import progress_bar
from similearn._utils.typing import Array, Matrix

_IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff"
#: Chinese and Japanese have no spaces, so each of their characters counts as a word.
WORD = re.compile(rf"[{_IDEOGRAPHS}]|[^\W{_IDEOGRAPHS}]+")
_MOST_WORDS, _MOST_COMPONENTS, _BATCH = 20_000, 100, 512


def fit_tfidf(texts: Sequence[str], n_components: int | str | None) -> dict[str, Any]:
    """The `words` and their `idf`; with `n_components`, also the leading singular `directions`."""
    for least in (2, 1):  # A word of one row makes no two rows alike.
        model = TfidfVectorizer(token_pattern=WORD.pattern, min_df=least, max_features=_MOST_WORDS)
        try:
            model.fit(texts)
            break
        except ValueError:
            continue
    else:
        raise ValueError("it holds no words")
    state = {"words": model.get_feature_names_out().tolist(), "idf": model.idf_}
    if n_components is not None:
        usual = min(_MOST_COMPONENTS, math.isqrt(len(texts)))
        rank = usual if isinstance(n_components, str) else n_components
        state["directions"] = randomized_svd(tfidf(texts, state), rank, random_state=0)[2]
    return state


def tfidf(texts: Sequence[str], state: dict[str, Any]) -> Matrix:
    """Rows of length 1, or their parts along the `directions`."""
    counter = CountVectorizer(token_pattern=WORD.pattern, vocabulary=state["words"], dtype=float)
    rows = sparse.csr_array(counter.transform(texts))
    rows.data = (1 + np.log(rows.data)) * state["idf"][rows.indices]
    rows = normalize(rows)
    return rows @ state["directions"].T if "directions" in state else rows


def encoder_name(name: str) -> str:
    """A folder is made absolute, so that a model works from any other."""
    return str(Path(name).resolve()) if Path(name).is_dir() else name


@functools.lru_cache(maxsize=1)
def load_encoder(name: str) -> Any:
    library = import_extra("sentence_transformers", "text", "A sentence encoder")
    try:
        return library.SentenceTransformer(name, trust_remote_code=False)
    except Exception as error:  # The hub's client and the loaders have many kinds.
        reason = (str(error).strip() or repr(error)).splitlines()[0]
        raise OSError(f"Cannot load the encoder {name!r}: {reason}") from error


def embed(texts: Sequence[str], name: str, *, verbose: bool = False) -> Array:
    """Rows of length 1, in float32."""
    model = load_encoder(name)
    codes, distinct = pd.factorize(np.asarray(texts, object))
    order = np.argsort([len(text) for text in distinct], kind="stable")  # Less padding.
    batches, parts = list(slices(len(order), _BATCH)), []
    with progress_bar("Encoding", len(batches), show=verbose and len(batches) > 1) as report:
        for batch in batches:
            chosen = distinct[order[batch]].tolist()
            parts.append(model.encode(chosen, normalize_embeddings=True, show_progress_bar=False))
            report(f"{batch.stop} of {len(order)} texts")
    return np.vstack(parts).astype(np.float32)[np.argsort(order)[codes]]
