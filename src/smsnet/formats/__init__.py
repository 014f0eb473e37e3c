"""Results as files: each format's writer beside its reader."""
