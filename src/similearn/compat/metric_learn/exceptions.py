"""metric-learn's errors."""

from numpy.linalg import LinAlgError


class PreprocessorError(Exception):
    """The preprocessor failed on the identifiers that it was given."""

    def __init__(self, original_error: object) -> None:
        super().__init__(original_error)

    def __str__(self) -> str:
        return f"The preprocessor failed on these identifiers: {self.args[0]!r}"


class NonPSDError(LinAlgError):
    """A matrix has a negative eigenvalue."""

    def __init__(self, message: str = "The matrix is not positive semi-definite.") -> None:
        super().__init__(message)
