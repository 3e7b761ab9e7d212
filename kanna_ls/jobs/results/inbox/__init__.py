"""One list of what needs the user, from which pop-ups, badges and alerts come."""
