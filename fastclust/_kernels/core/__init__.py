"""Vector types, the register tile, and small tools that every layer uses."""
