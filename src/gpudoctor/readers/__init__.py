"""Turns what people have (saved files, pastes, binaries, Dockerfiles) into snapshots with unknowns."""
