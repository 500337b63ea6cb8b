"""Process monitoring. A window is a row joined with its lags."""
