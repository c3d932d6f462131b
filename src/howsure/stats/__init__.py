"""Arrays in, estimates out. No text, files or network.

Modules here say `import scipy`, which loads a submodule only when it is first used.
"""
