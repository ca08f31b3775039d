"""Consensus maximisation over classifiers and clusterings (Gao, Liang, Fan, Sun and Han, 2009)."""
