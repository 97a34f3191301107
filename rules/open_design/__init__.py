"""Rules for Open Design plugin manifests."""
