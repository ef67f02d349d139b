"""Find out whether a corpus filter makes a better model."""
