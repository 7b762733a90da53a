"""The study's core: settings, database schema, and the rules that assign and count work."""
