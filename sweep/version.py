"""The versions that a cube records."""

__version__ = "0.1.0"

FORMAT_VERSION = 1
"""The layout of a cube on disk."""

METHOD_VERSION = 1
"""How trials are drawn and averaged. Trials of different methods never share a cube."""
