"""Ways to a lower cost than Lloyd's loop reaches."""
