"""A user dictionary, or gazetteer, as the tables that constrain a CRF's decoding."""
