"""What the command and the language server share, so that they cannot disagree."""
