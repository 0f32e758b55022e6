"""What the nine MM-Verify notebooks call."""
