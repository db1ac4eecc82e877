"""The helper. This code is sent to each host, and is never written to its disk."""
