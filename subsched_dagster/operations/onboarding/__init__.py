"""Makes a repository ready: settings, images, logins and their check-up."""
