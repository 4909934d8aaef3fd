"""A private Redis server for projects that configure none."""
