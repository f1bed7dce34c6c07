"""MLflow tracking.

Training jobs and `publish` put records in the `outbox`, a queue on disk. The `uploader` writes each
record to the MLflow `store`. MLflow is slow to import, so no module imports it until it is needed.
"""
