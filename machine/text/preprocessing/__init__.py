"""Cleaning, tokenization, n-grams, spelling correction and language detection."""
