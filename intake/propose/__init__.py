"""A first configuration, proposed from an extract's contents."""
