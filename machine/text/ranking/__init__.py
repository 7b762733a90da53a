"""Scores candidates, estimates their error radius, and formats their evidence."""
