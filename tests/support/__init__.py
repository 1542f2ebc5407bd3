"""What several folders of tests share. conftest.py makes fixtures of it."""
