"""One module a stage, named as in dvc.yaml."""
