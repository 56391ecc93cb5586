"""What the commands share: flags, quiet start-up, errors, and streams of text."""
