"""One kind of job: a source, a gate, an action and stop conditions. And one path for its runs."""
