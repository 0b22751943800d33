"""Other libraries' interfaces over similearn's learners. docs/migration.md is the guide.

from similearn.compat import metric_learn
"""

from . import metric_learn
from ._alias import alias_metric_learn

__all__ = ["alias_metric_learn", "metric_learn"]
