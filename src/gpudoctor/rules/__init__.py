"""Pure functions of a snapshot and the matrix. Each folder is a family of ids, and each file one rule."""
