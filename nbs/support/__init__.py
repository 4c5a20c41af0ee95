"""Test doubles that the notebooks share. None of this is part of the package."""
