"""The running of `streamens compare`: entrants, and their passes over the streams."""
