"""The Flask application: the workers' pages and the researcher's console."""
