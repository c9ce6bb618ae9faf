"""Building fixes, and applying them."""
