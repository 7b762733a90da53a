"""Domain-independent utilities: errors, messages, progress, atomic writes and formatting."""
