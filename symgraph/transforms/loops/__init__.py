"""Taking work out of the bodies of loops."""
