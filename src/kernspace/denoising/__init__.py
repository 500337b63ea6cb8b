"""Removing noise from rows, images and signals."""
