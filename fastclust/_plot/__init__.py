"""Pictures, drawn with matplotlib from plain arrays. The results import these modules, never the reverse."""
