"""The command line. Commands import their dependencies lazily, which keeps `--help` fast."""
