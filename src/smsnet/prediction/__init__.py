"""The work of `smsnet predict`: sources in, files out."""
