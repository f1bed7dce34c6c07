"""A study as a value: its rows, splits, settings and jobs. The estimators and the stages run it."""
