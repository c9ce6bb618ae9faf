"""One libcst visitor for each rule."""
