"""The only room that knows pygls and lsprotocol. Handlers convert, call and convert back."""
