"""Find the best of many models or prompts with the fewest labels or grades.

The names in __init__.pyi are the public interface. Each is imported on first use, because JAX takes
seconds to load and much of the `jaxsel` command can do without it.
"""

import time

import lazy_loader

__version__ = "0.2.0"
_IMPORTED_AT = time.time()  # a source file that changed later may not be the code that runs

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
