"""`.kanna` files: which job each line stands for, making the jobs match, and exporting them."""
