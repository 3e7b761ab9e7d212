"""`kanna-ls chat`.

What is finished goes into the terminal's own scrollback, once. Only what can still change is
redrawn: the live entries, the jobs, the composer and the line below it.
"""
