"""The values that every other room shares."""
