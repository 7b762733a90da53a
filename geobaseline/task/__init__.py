"""Use cases behind the workers' pages: texts, geocoding, arrival and completion."""
