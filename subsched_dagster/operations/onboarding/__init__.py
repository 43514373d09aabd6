"""Makes a repository ready for work: its settings, images and logins, and the checks of `subsched doctor`."""
