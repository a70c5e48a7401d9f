"""Grades: each distinct output gets a grade of its own."""
