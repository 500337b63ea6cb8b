"""What all estimators share: reading input, checking parameters, and saving."""
