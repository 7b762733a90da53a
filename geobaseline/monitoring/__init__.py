"""Read-only views of a study's progress, items and workers, for `status` and the console."""
