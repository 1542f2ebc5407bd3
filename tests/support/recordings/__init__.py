"""Recordings for tests: builders that write them byte by byte, and the index of real ones."""
