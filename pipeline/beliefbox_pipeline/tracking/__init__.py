"""MLflow tracking. DVC's outputs are the truth, and MLflow is a log of them.

`live` logs runs while they train, and `sync` makes the store match the stored files. Both describe
each `run`, and write it through the `log` to the `store`. MLflow and pandas are slow to import, and
`prepare` has mostly nothing to send, so they are imported where they are needed.
"""
