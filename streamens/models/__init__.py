"""The models behind one interface: the default classifier and regressor, and the named methods."""
