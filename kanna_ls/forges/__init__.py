"""GitHub and Gitea behind one interface. Only this package knows their APIs."""
