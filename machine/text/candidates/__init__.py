"""Extracts mentions from queries, and generates the locations that each may denote."""
