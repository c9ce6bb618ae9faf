"""What evaluation works on and records: abstract values, classes, frames, the flow graph."""
