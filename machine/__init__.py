"""Machine systems that predict the location of items, behind one protocol and one registry."""
