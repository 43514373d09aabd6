"""How subsched behaves towards the people on the forge."""
