"""What the tests share: stand-in model APIs, a scratch machine and a protocol client."""
