"""Scoring stored models, and writing the results of an experiment or a suite."""
