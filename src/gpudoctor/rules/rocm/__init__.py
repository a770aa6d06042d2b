"""What only AMD's stack has."""
