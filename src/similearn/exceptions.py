"""The library's own errors and warnings."""


class DataWarning(UserWarning):
    """Part of the input could not be used as given, or there was nothing to learn from it."""


class ModelFileError(ValueError):
    """A model file is damaged, too large, too new, or not a model file."""
