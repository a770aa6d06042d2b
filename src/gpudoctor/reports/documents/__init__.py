"""The JSON document of each command. Their fields are public."""
