"""Builds libcst nodes from Python's own syntax tree, at a fraction of the cost of libcst's parser.

The nodes carry no layout. Where each one lies is recorded, and `source/layout.py` reads parentheses
and comments from the text.
"""
