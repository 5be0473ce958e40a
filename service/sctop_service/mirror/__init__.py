"""The registry as MLflow sees it. SQL is the source of truth; this view follows it through jobs."""
