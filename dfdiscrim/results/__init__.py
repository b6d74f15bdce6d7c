"""What users call and hold: arguments checked, answers labelled."""
