"""From bytes to syntax: decoding, outlines, limits, libcst nodes and their positions."""
