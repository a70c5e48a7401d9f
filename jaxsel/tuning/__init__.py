"""Choosing Model Picker's ε (§4.3 and §5.2 of the thesis)."""
