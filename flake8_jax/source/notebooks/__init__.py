"""The formats that have cells, each read as one module."""
