"""Folders of photos as users keep them, and generated masks."""
