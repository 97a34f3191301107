"""The languages embedded in the kit's files."""
