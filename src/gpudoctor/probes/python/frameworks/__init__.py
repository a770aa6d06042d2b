"""One reader for each framework: a function from the environment to a build, or None."""
