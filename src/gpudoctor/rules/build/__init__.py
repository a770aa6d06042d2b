"""Framework builds."""
