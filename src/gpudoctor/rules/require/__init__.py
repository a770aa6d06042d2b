"""What a pipeline asks of a machine."""
