"""The named methods. Nothing on the default path depends on them."""
