"""The parts that several kinds use. This is no kind itself."""
