"""Items, conditions, coordinates, table readers, media and the gazetteer."""
