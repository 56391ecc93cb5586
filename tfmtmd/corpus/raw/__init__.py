"""Unlabelled text: plain files, Wikipedia dumps, PubMed and Gigaword."""
