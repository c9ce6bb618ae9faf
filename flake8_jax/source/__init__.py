"""From bytes to syntax: decoding, outlines, limits, parsing and positions."""
