"""The core types. They hold no behaviour that needs I/O, and every time in them is aware."""
