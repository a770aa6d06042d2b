"""The only code that looks at the machine."""
