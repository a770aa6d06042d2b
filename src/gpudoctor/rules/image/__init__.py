"""What a Dockerfile or a dependency list would build."""
