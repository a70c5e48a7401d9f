"""The kinds of answer. `kind.py` says what a kind is, and each folder holds one."""
