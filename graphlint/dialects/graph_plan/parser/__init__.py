"""One parser for each file form, from a document to the records of `model`."""
