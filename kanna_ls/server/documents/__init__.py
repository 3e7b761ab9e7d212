"""Open composers and `.kanna` files: their diagnostics, their actions, and keeping both current."""
