"""More than one machine: what differs between two, and the summary of thousands."""
