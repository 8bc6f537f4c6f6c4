"""The soak test: scripts/soak.sh."""
