"""The parts that every forge on a server has in common. Gitea's API is modelled on GitHub's, so there are many."""
