"""Programs that load vendor code, each in a child of its own, so that a crash or a hang becomes a fact."""
