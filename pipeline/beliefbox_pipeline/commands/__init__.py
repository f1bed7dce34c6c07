"""The commands that are not stages of dvc.yaml, one module each."""
