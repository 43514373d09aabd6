"""Git: the host's bare repository, the sandbox's clones, and how commits pass between them."""
