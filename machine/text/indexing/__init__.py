"""Indexes and spatial statistics of the training records."""
