"""A MkDocs hook that makes the API reference from the public names, so that none is left out."""

import inspect
from collections import defaultdict
from typing import Any

import griffe
from mkdocs.structure.files import File

import similearn as sl

MODULES = sl.metrics, sl.evaluation, sl.bounds, sl.plot, sl.distributed


class FilledDocstrings(griffe.Extension):
    """The deep learners complete their docstrings at import, which a static reader misses."""

    def on_class_instance(self, *, cls: Any, **rest: Any) -> None:
        if cls.docstring and "{shared}" in cls.docstring.value:
            cls.docstring.value = inspect.getdoc(getattr(sl, cls.name))


def pages() -> dict[str, list[Any]]:
    """By the title of a page, its classes and functions."""
    families = {record.name: record.family for record in sl.catalog()}
    found = defaultdict(list, {"similearn": []})
    for module in (*MODULES, sl):
        for name in module.__all__:
            if callable(value := getattr(module, name)):
                title = f"Learners: {families[name]}" if name in families else module.__name__
                found[title].append(value)
    return found


def _address(title: str) -> str:
    return f"reference/{title.replace('Learners: ', 'learners-').replace('.', '-')}.md"


def on_config(config: Any) -> None:
    config.nav.append({"API reference": [{title: _address(title)} for title in pages()]})


def on_files(files: Any, config: Any) -> None:
    for title, entries in pages().items():
        sections = [f"::: {value.__module__}.{value.__name__}\n" for value in entries]
        module = "similearn" if title.startswith("Learners") else title
        content = "\n".join([f"# {title}\n\nImport these from `{module}`.\n", *sections])
        files.append(File.generated(config, _address(title), content=content))
