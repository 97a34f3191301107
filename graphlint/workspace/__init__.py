"""The files of one command: traversal, bounded reads, dialect detection and atomic writes."""
