"""An abstract interpreter of Python source. It imports and executes nothing.

The interpreter is one object, built in layers: `core`, `objects`, `calls`, `library`, `expressions`, `interpreter`.
"""
