"""Image, signal and video files."""
