"""Runs systems on items and compares them with workers, as functions of data frames."""
