"""The maths of process monitoring. A window is a row joined with its lags, oldest first."""
