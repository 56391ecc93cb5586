"""The network, its configuration, text to ids, saving and loading, and the Tagger."""
