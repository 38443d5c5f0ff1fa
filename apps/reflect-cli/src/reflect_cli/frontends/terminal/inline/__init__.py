"""The screen for a capable terminal: it owns the bottom rows, and prints above them."""
