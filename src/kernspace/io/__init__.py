"""Files: tables, models, signals, images and video."""
