"""Fixtures, helpers and fake servers that the tests share."""
