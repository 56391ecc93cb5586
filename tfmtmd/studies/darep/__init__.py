"""DARep, a baseline for cross-domain vectors."""
