"""The output formats. File names and source text are untrusted in every one."""
