"""What feeds the engine, and what stores and sends its results. Start with `loop.py`."""
