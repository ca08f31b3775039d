"""The running of `streamens compare`: candidates, and their passes over the streams."""
