"""Imported as `metric_learn`, this puts `similearn.compat.metric_learn` in its own place."""

from similearn.compat import alias_metric_learn

if __name__ == "metric_learn":
    alias_metric_learn()
